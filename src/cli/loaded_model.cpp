#include "cli/loaded_model.h"

namespace weir {
namespace {

EngineOptions engine_options_for(const ModelSource& source, EngineOptions options) {
  options.model = source.path;
  if (!options.weights) options.weights = source.weights;
  return options;
}

Sampling sampling_for(const Engine& engine, const SamplingFlags& flags) {
  Sampling sampling = engine.sampling_defaults();
  sampling.temperature = flags.temperature.value_or(sampling.temperature);
  sampling.top_k = flags.top_k.value_or(sampling.top_k);
  sampling.top_p = flags.top_p.value_or(sampling.top_p);
  sampling.min_p = flags.min_p.value_or(sampling.min_p);
  sampling.repetition_penalty = flags.repetition_penalty.value_or(sampling.repetition_penalty);
  sampling.presence_penalty = flags.presence_penalty.value_or(sampling.presence_penalty);
  sampling.frequency_penalty = flags.frequency_penalty.value_or(sampling.frequency_penalty);
  sampling.logit_bias = flags.logit_bias;
  sampling.seed = flags.seed;
  // A bad flag fails now, not in every request.
  engine.validate({.prompt = {0}, .max_tokens = 0, .sampling = sampling});
  return sampling;
}

}  // namespace

LoadedModel::LoadedModel(const ModelFlags& model, const SamplingFlags& sampling, const std::string& alias)
    : source_(find_model_source(model.name)),
      engine_(engine_options_for(source_, model.engine)),
      chat_template_(find_chat_template(engine_.checkpoint(), model.chat_template)),
      chat_(engine_.tokenizer(), chat_template_),
      constrainer_(engine_.tokenizer()),
      served_{.name = alias.empty() ? source_.name : alias,
              .engine = engine_,
              .chat = chat_,
              .chat_template = chat_template_,
              .constrainer = constrainer_,
              .sampling = sampling_for(engine_, sampling),
              .max_tokens = sampling.max_tokens,
              .strict_format = sampling.strict_format} {}

}  // namespace weir

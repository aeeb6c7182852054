#include "api/model.h"

#include <cstdlib>

#include "api/boundary.h"
#include "engine/loading/find_model.h"
#include "engine/loading/option_names.h"
#include "models/families.h"

namespace weir::api {
namespace {

bool is_given(const char* text) { return text != nullptr && *text != 0; }

EngineOptions engine_options(const weir_options& options) {
  EngineOptions engine{.context = options.context};
  if (is_given(options.device)) parse_device(options.device, engine.device);
  if (is_given(options.weights)) engine.weights = parse_weights(options.weights);
  if (is_given(options.cache_type_keys))
    engine.cache_types.all.keys = parse_cache_type("cache_type_keys", options.cache_type_keys);
  if (is_given(options.cache_type_values))
    engine.cache_types.all.values = parse_cache_type("cache_type_values", options.cache_type_values);
  if (is_given(options.cache_folder)) engine.cache_folder = options.cache_folder;
  if (is_given(options.draft_type)) engine.drafter = &find_drafter(options.draft_type);
  if (is_given(options.draft_head)) engine.draft_head = options.draft_head;
  if (is_given(options.lora)) engine.adapters.push_back({options.lora});
  if (is_given(options.mmproj)) engine.media.projector = options.mmproj;
  engine.media.finds_towers = options.no_mmproj == 0;
  engine.media.least_image_tokens = options.image_min_tokens;
  engine.media.most_image_tokens = options.image_max_tokens;
  if (options.parallel != 0) engine.parallel = options.parallel;
  if (options.cache_mebibytes != 0) engine.cache_mebibytes = std::max(0, options.cache_mebibytes);
  return engine;
}

struct ModelOnMachine {
  ModelOnMachine(int threads, const ModelRecipe& recipe) : machine(threads), model(machine, recipe) {}

  Machine machine;
  LoadedModel model;
};

weir_facts facts_of(const LoadedModel& model) {
  if (model.generates()) {
    const ServedModel& generator = model.generator();
    const EngineFacts& facts = generator.engine.facts();
    return {facts.architecture.c_str(),
            facts.backend.c_str(),
            facts.vocabulary,
            facts.context,
            generator.takes(MediaKind::image),
            generator.takes(MediaKind::audio)};
  }
  const Embedder& embedder = model.embedder();
  return {.architecture = embedder.architecture().c_str(),
          .device = embedder.device().c_str(),
          .vocabulary = embedder.facts().model.vocabulary,
          .context = embedder.context(),
          .dimensions = embedder.facts().is_reranker ? 0 : embedder.facts().dimensions};
}

// With a zero after it.
template <typename Value>
Value* copy_for_caller(const Value* values, size_t count) {
  auto* const copy = static_cast<Value*>(std::calloc(count + 1, sizeof(Value)));
  if (copy == nullptr) throw std::bad_alloc();
  std::copy_n(values, count, copy);
  return copy;
}

}  // namespace

const ServedModel& served(const weir_model* model) { return required(model, "model").loaded->generator(); }

std::vector<Token> read_tokens(const int32_t* tokens, size_t count) {
  if (count == 0) return {};
  return {&required(tokens, "tokens"), tokens + count};
}

}  // namespace weir::api

using weir::api::guarded;
using weir::api::required;
using weir::api::served;

const char* weir_version() { return WEIR_VERSION; }

weir_error* weir_model_load(const char* name, const weir_options* options, weir_model** model) {
  return guarded([&] {
    required(model, "model") = nullptr;
    if (!weir::api::is_given(name)) throw weir::RequestError("the model's name is empty");
    const weir_options chosen = weir::api::read_struct(options, {}, "options");
    weir::EngineOptions engine = weir::api::engine_options(chosen);
    const weir::HubOptions hub = weir::HubOptions::from_environment(weir::families());
    weir::find_companions(hub, engine);
    const weir::TemplateChoice choice{.file = chosen.chat_template_file ? chosen.chat_template_file : ""};
    const auto owner = std::make_shared<weir::api::ModelOnMachine>(
        chosen.threads, weir::ModelRecipe{weir::find_model(name, hub, engine), choice});
    *model = new weir_model{{owner, &owner->model}, weir::api::facts_of(owner->model)};
  });
}

void weir_model_free(weir_model* model) { delete model; }

const weir_facts* weir_model_get_facts(const weir_model* model) { return &model->facts; }

weir_error* weir_tokenize(const weir_model* model, const char* text, size_t length, uint32_t flags, int32_t** tokens,
                          size_t* count) {
  return guarded([&] {
    required(tokens, "tokens") = nullptr;
    required(count, "count") = 0;
    if (flags > (WEIR_TOKENIZE_PROMPT | WEIR_TOKENIZE_PLAIN_TEXT)) throw weir::RequestError("unknown flags {}", flags);
    const weir::Tokenizer& tokenizer = served(model).engine.tokenizer();
    const std::string_view whole(length == 0 ? "" : &required(text, "text"), length);
    std::vector<weir::ByteSpan> plain;
    if ((flags & WEIR_TOKENIZE_PLAIN_TEXT) != 0 && length > 0) plain.push_back({0, length});
    const std::vector<weir::Token> found =
        (flags & WEIR_TOKENIZE_PROMPT) != 0 ? tokenizer.encode_prompt(whole, plain) : tokenizer.encode(whole, plain);
    *tokens = weir::api::copy_for_caller(found.data(), found.size());
    *count = found.size();
  });
}

weir_error* weir_detokenize(const weir_model* model, const int32_t* tokens, size_t count, char** text, size_t* length) {
  return guarded([&] {
    required(text, "text") = nullptr;
    required(length, "length") = 0;
    const weir::Engine& engine = served(model).engine;
    const std::vector<weir::Token> given = weir::api::read_tokens(tokens, count);
    for (const weir::Token token : given) {
      if (token < 0 || token >= engine.facts().vocabulary)
        throw weir::RequestError("there is no token {} among {}", token, engine.facts().vocabulary);
    }
    const std::string decoded = engine.tokenizer().decode(given);
    *text = weir::api::copy_for_caller(decoded.data(), decoded.size());
    *length = decoded.size();
  });
}

void weir_free(void* memory) { std::free(memory); }

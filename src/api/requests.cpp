#include "protocols/openai/requests.h"
#include "api/boundary.h"
#include "api/model.h"
#include "api/stream.h"
#include "protocols/fields/cache_salt.h"

namespace weir::api {
namespace {

weir_sampling default_sampling(const weir_model* model) {
  const Sampling& usual = served(model).defaults.sampling;
  return {.seed = -1,
          .max_tokens = -1,
          .temperature = usual.temperature,
          .top_k = usual.top_k,
          .top_p = usual.top_p,
          .min_p = usual.min_p,
          .repetition_penalty = usual.repetition_penalty,
          .presence_penalty = usual.presence_penalty,
          .frequency_penalty = usual.frequency_penalty};
}

Task task_with(const weir_model* model, const weir_sampling* given) {
  const weir_sampling chosen = read_struct(given, default_sampling(model), "sampling");
  Task task = new_task(served(model));
  Sampling& sampling = task.request.sampling;
  sampling.temperature = chosen.temperature;
  sampling.top_k = chosen.top_k;
  sampling.top_p = chosen.top_p;
  sampling.min_p = chosen.min_p;
  sampling.repetition_penalty = chosen.repetition_penalty;
  sampling.presence_penalty = chosen.presence_penalty;
  sampling.frequency_penalty = chosen.frequency_penalty;
  if (chosen.seed != -1) sampling.seed = chosen.seed;
  limit_reply(task, chosen.max_tokens);
  task.request.ignore_eos = chosen.ignore_eos != 0;
  if (chosen.logprobs != 0) task.request.logprobs = 0;
  for (const char* const* stop = chosen.stops; stop != nullptr && *stop != nullptr; ++stop)
    task.stops.emplace_back(*stop);
  return task;
}

Task conversation_task(const weir_model* model, const char* text, Task settings) {
  const Json json = parse_request_body(text == nullptr ? "" : text);
  const Field body(json);
  if (const Field field = body.first_of({"max_tokens", "max_completion_tokens", "temperature", "top_k", "top_p",
                                         "min_p", "presence_penalty", "frequency_penalty", "repetition_penalty",
                                         "logit_bias", "logprobs", "seed", "stop", "n"}))
    throw RequestError("{} is no part of a conversation; see weir_sampling", field.path());
  settings.request.scope.salt = read_cache_salt(body);
  return chat_task(served(model), read_chat_completions_request(body), std::move(settings));
}

}  // namespace
}  // namespace weir::api

weir_error* weir_model_get_sampling(const weir_model* model, weir_sampling* sampling) {
  return weir::api::guarded([&] {
    const size_t common = weir::api::common_size(weir::api::required(sampling, "sampling"), "sampling");
    weir_sampling defaults = weir::api::default_sampling(model);
    defaults.size = sampling->size;
    std::memset(sampling, 0, defaults.size);
    std::memcpy(sampling, &defaults, common);
  });
}

weir_error* weir_score(weir_model* model, const int32_t* tokens, size_t count, float* logprobs) {
  return weir::api::guarded([&] {
    if (count > 1) weir::api::required(logprobs, "logprobs");
    const weir::Request request{
        .prompt = {weir::api::read_tokens(tokens, count)}, .max_tokens = 0, .prompt_logprobs = 0};
    weir::Generation generation(weir::api::served(model), {{request}}, {});
    while (!generation.finished()) {
      const weir::GenerationEvent event = generation.next();
      if (!event.prompt_scores) continue;
      for (const weir::TokenScore& score : *event.prompt_scores) *logprobs++ = score.logprob;
    }
  });
}

weir_error* weir_complete(weir_model* model, const int32_t* tokens, size_t count, const weir_sampling* sampling,
                          weir_stream** stream) {
  return weir::api::guarded([&] {
    weir::api::required(stream, "stream") = nullptr;
    weir::Task task = weir::api::task_with(model, sampling);
    task.request.prompt.tokens = weir::api::read_tokens(tokens, count);
    *stream = new weir_stream(model->loaded, std::move(task));
  });
}

weir_error* weir_chat(weir_model* model, const char* conversation, const weir_sampling* sampling,
                      weir_stream** stream) {
  return weir::api::guarded([&] {
    weir::api::required(stream, "stream") = nullptr;
    weir::Task task = weir::api::conversation_task(model, conversation, weir::api::task_with(model, sampling));
    *stream = new weir_stream(model->loaded, std::move(task));
  });
}

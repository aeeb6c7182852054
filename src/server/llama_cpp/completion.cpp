// llama.cpp's /completion, for one prompt.
#include <nlohmann/json.hpp>

#include "server/delivery.h"
#include "server/raw_prompt.h"
#include "server/task_settings.h"

namespace weir {
namespace {

class LlamaResponder final : public Responder {
 public:
  explicit LlamaResponder(const Call& request)
      : Responder(request), lists_tokens_(request.body["return_tokens"].boolean_or(false) || streamed()) {}

 private:
  void begin() override {}

  void add(const GenerationEvent& event) override {
    if (event.token && lists_tokens_) tokens_.push_back(event.token->token);
    for (const ReplyEvent& part : event.parts) content_ += part.text;
    if (streamed() && !content_.empty()) keep_alive();
    if (event.outcome) last_ = event;
  }

  void finish() override {
    const Outcome& outcome = *last_.outcome;
    const std::optional<std::string>& word = last_.ending.stop;
    const char* without_word = outcome.reason == FinishReason::length ? "limit" : "eos";
    Json response = take(true);
    response.update({{"model", call().model.name},
                     {"stop_type", word ? "word" : without_word},
                     {"stopping_word", word.value_or("")},
                     {"truncated", false},
                     {"tokens_evaluated", outcome.prompt_tokens},
                     {"tokens_cached", outcome.cached_tokens},
                     {"tokens_predicted", outcome.generated_tokens},
                     {"timings", timings_of(outcome)}});
    if (streamed()) return send(to_wire(response));
    call().exchange.respond({.body = to_wire(response)});
  }

  void keep_alive() override { send(to_wire(take(false))); }

  void fail(const ApiError& error) override { send(to_wire(error.for_openai())); }

  Json take(bool last) {
    return {
        {"index", 0}, {"content", std::exchange(content_, {})}, {"tokens", std::exchange(tokens_, {})}, {"stop", last}};
  }

  const bool lists_tokens_;
  std::string content_;
  std::vector<Token> tokens_;
  GenerationEvent last_;
};

}  // namespace

void serve_llama_completion(const Call& call) {
  refuse_unsupported(call.body, {{"n", "1"}, {"response_format", R"({"type": "text"})"}});
  Task task = read_task_settings(call);
  task.request.prompt = read_raw_prompt(call, call.body["prompt"]).tokens;
  task.skip_control_tokens = true;
  LlamaResponder(call).deliver({task});
}

}  // namespace weir

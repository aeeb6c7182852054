// OpenAI's Chat Completions.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "protocols/fields/sampling_fields.h"
#include "protocols/openai/choices.h"
#include "protocols/openai/requests.h"
#include "protocols/responding/delivery.h"
#include "protocols/responding/logprobs.h"

namespace weir {
namespace {

std::optional<int> read_chat_logprobs(const Field& body) {
  const int alternatives = read_n_probs(body["top_logprobs"]).value_or(0);
  if (body["logprobs"].boolean_or(false)) return alternatives;
  if (alternatives > 0) body["logprobs"].refuse("true when top_logprobs is given");
  return std::nullopt;
}

class ChatWriter final : public ChoiceWriter {
 public:
  ChatWriter(const Tokenizer& tokenizer, bool scored) : tokenizer_(tokenizer), scored_(scored) {}

  void add(const GenerationEvent& event) override {
    for (const ReplyEvent& part : event.parts) {
      switch (part.kind) {
        case ReplyEvent::Kind::reasoning: reasoning_ += part.text; break;
        case ReplyEvent::Kind::content: content_ += part.text; break;
        case ReplyEvent::Kind::call_begin: calls_.push_back({.index = part.call, .name = part.text}); break;
        case ReplyEvent::Kind::call_arguments:
          if (calls_.empty()) calls_.push_back({.index = part.call});
          calls_.back().arguments += part.text;
          break;
        case ReplyEvent::Kind::call_end: break;
      }
    }
    if (event.token && event.token->score) scores_.push_back(*event.token->score);
  }

  bool has_news() const override {
    return first_ || !reasoning_.empty() || !content_.empty() || !calls_.empty() || !scores_.empty();
  }

  Json take(bool streamed, LongJson& arrays) override {
    Json message = Json::object();
    if (std::exchange(first_, false))
      message = {{"role", "assistant"}, {"content", calls_.empty() ? Json("") : Json()}};
    if (!content_.empty()) message["content"] = std::exchange(content_, {});
    if (!reasoning_.empty()) message["reasoning_content"] = std::exchange(reasoning_, {});
    for (const CallPiece& piece : calls_) message["tool_calls"].push_back(describe_call(piece, streamed));
    calls_.clear();

    Json choice = {{streamed ? "delta" : "message", std::move(message)}, {"logprobs", nullptr}};
    if (scored_ && !(streamed && scores_.empty())) {
      choice["logprobs"] = {{"content", describe_scores(arrays, tokenizer_, std::exchange(scores_, {}))},
                            {"refusal", nullptr}};
    }
    return choice;
  }

 private:
  struct CallPiece {
    size_t index = 0;
    std::string name;  // in a call's first piece only
    std::string arguments;
  };

  static Json describe_call(const CallPiece& piece, bool streamed) {
    Json entry;
    if (!piece.name.empty()) {
      entry = {{"id", random_id("call_")}, {"type", "function"}, {"function", {{"name", piece.name}}}};
    }
    entry["function"]["arguments"] = piece.arguments;
    if (streamed) entry["index"] = piece.index;
    return entry;
  }

  const Tokenizer& tokenizer_;
  const bool scored_;
  bool first_ = true;
  std::string reasoning_;
  std::string content_;
  std::vector<CallPiece> calls_;
  std::vector<TokenScore> scores_;
};

}  // namespace

void serve_chat_completions(const Call& call) {
  refuse_unsupported(call.body, {{"echo", "false"}, {"prompt_logprobs"}});
  Task settings = read_task_settings(call);
  settings.request.logprobs = std::max(settings.request.logprobs, read_chat_logprobs(call.body));

  std::vector<std::unique_ptr<ChoiceWriter>> writers(read_choice_count(call.body));
  for (std::unique_ptr<ChoiceWriter>& writer : writers) {
    writer = std::make_unique<ChatWriter>(call.model.engine.tokenizer(), settings.request.logprobs.has_value());
  }
  deliver_choices(call,
                  {.id_prefix = "chatcmpl-", .object = "chat.completion", .chunk_object = "chat.completion.chunk"},
                  {chat_task(call.model, read_chat_completions_request(call.body), std::move(settings))}, writers);
}

void serve_chat_input_tokens(const Call& call) {
  const RenderedChat prompt = render_chat(call.model, read_chat_completions_request(call.body), call.scope);
  call.respond({{"input_tokens", prompt.tokens.size()}});
}

}  // namespace weir

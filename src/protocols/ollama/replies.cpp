// /api/chat and /api/generate.
#include <nlohmann/json.hpp>

#include "protocols/ollama/ollama.h"
#include "protocols/responding/delivery.h"
#include "protocols/responding/logprobs.h"

namespace weir {
namespace {

enum class OllamaRoute { chat, generate };

// As the client named it, which some compare.
Json start_of_reply(const CatalogCall& call, std::string_view name, OllamaRoute route) {
  Json reply = {{"model", call.model_name.empty() ? name : call.model_name},
                {"created_at", format_instant(std::chrono::system_clock::now())}};
  if (route == OllamaRoute::chat) {
    reply["message"] = {{"role", "assistant"}, {"content", ""}};
  } else {
    reply["response"] = "";
  }
  return reply;
}

class OllamaResponder final : public Responder {
 public:
  OllamaResponder(const Call& request, const OllamaLease& lease, OllamaRoute route, const Task& task)
      : Responder(request, Framing::lines), lease_(lease), route_(route) {
    if (route == OllamaRoute::generate && task.chat && task.media.empty()) context_ = task.request.prompt.tokens;
  }

 private:
  void begin() override {}

  void add(const GenerationEvent& event) override {
    for (const ReplyEvent& part : event.parts) add_part(part);
    if (event.token && context_) context_->push_back(event.token->token);
    if (event.token && event.token->score) scores_.push_back(*event.token->score);
    if (event.outcome) {
      outcome_ = *event.outcome;
      give_up_call();
    }
    if (streamed() && !(content_.empty() && thinking_.empty() && calls_.empty() && scores_.empty())) keep_alive();
  }

  void add_part(const ReplyEvent& part) {
    using Kind = ReplyEvent::Kind;
    if (part.kind != Kind::call_arguments && part.kind != Kind::call_end) give_up_call();
    switch (part.kind) {
      case Kind::reasoning: thinking_ += part.text; break;
      case Kind::content: content_ += part.text; break;
      case Kind::call_begin: open_call_.name = part.text; break;
      case Kind::call_arguments: open_call_.arguments += part.text; break;
      case Kind::call_end:
        // A line break would end the line of a stream. Within JSON it can only be space.
        std::ranges::replace_if(
            open_call_.arguments, [](char one) { return one == '\n' || one == '\r'; }, ' ');
        calls_.push_back({{"id", random_id("call_")},
                          {"function",
                           {{"index", call_count_++},
                            {"name", open_call_.name},
                            {"arguments", arrays().verbatim(std::move(open_call_.arguments))}}}});
        open_call_ = {};
    }
  }

  // The protocol has no place for half a call, so it becomes text.
  void give_up_call() {
    if (open_call_.name.empty()) return;
    content_ += fmt::format(R"({{"name": {}, "arguments": {})", to_wire(open_call_.name), open_call_.arguments);
    open_call_ = {};
  }

  Json take_news() {
    Json reply = start_of_reply(call(), call().model.name, route_);
    Json& message = route_ == OllamaRoute::chat ? reply["message"] : reply;
    message[route_ == OllamaRoute::chat ? "content" : "response"] = std::exchange(content_, {});
    if (!thinking_.empty()) message["thinking"] = std::exchange(thinking_, {});
    if (!calls_.empty()) message["tool_calls"] = std::exchange(calls_, {});
    if (!scores_.empty())
      reply["logprobs"] = describe_scores(arrays(), call().model.engine.tokenizer(), std::exchange(scores_, {}));
    reply["done"] = false;
    return reply;
  }

  void finish() override {
    Json reply = take_news();
    reply.update({{"done", true}, {"done_reason", outcome_.reason == FinishReason::length ? "length" : "stop"}});
    if (context_) reply["context"] = *context_;
    reply.update(lease_.durations());
    reply.update({{"prompt_eval_count", outcome_.prompt_tokens},
                  {"prompt_eval_cached_count", outcome_.cached_tokens},
                  {"prompt_eval_duration", nanoseconds_of(outcome_.prefill_seconds)},
                  {"eval_count", outcome_.generated_tokens},
                  {"eval_duration", nanoseconds_of(outcome_.decode_seconds)}});
    streamed() ? send_json(std::move(reply)) : respond(reply);
  }

  void keep_alive() override { send_json(take_news()); }
  void fail(const ApiError& error) override { send_json(describe_error(call().path, error)); }

  const OllamaLease& lease_;
  const OllamaRoute route_;
  std::optional<std::vector<Token>> context_;
  std::string content_;
  std::string thinking_;
  ToolCall open_call_;
  Json calls_;
  size_t call_count_ = 0;
  std::vector<TokenScore> scores_;
  Outcome outcome_;
};

// A request with nothing to answer loads its model, or with a keep_alive of 0 unloads it.
void serve_ollama_reply(const CatalogCall& call, OllamaRoute route, bool is_empty) {
  const auto report = [&](const char* reason) {
    Json reply = start_of_reply(call, call.catalog.find(call.model_name).name, route);
    reply.update({{"done", true}, {"done_reason", reason}});
    call.respond(reply);
  };
  if (is_empty && read_keep_alive(call.body) == Stay(0)) {
    call.catalog.release(call.model_name);
    return report("unload");
  }
  const OllamaLease lease(call);
  if (is_empty) return report("load");
  const Call bound{call, lease.model->generator()};
  Task task = route == OllamaRoute::chat ? read_ollama_chat(bound) : read_ollama_generation(bound);
  OllamaResponder responder(bound, lease, route, task);
  responder.deliver({std::move(task)});
}

}  // namespace

void serve_ollama_chat(const CatalogCall& call) {
  serve_ollama_reply(call, OllamaRoute::chat, call.body["messages"].elements().empty());
}

void serve_ollama_generation(const CatalogCall& call) {
  const Field& body = call.body;
  serve_ollama_reply(call, OllamaRoute::generate,
                     body["prompt"].string_or("").empty() && body["suffix"].string_or("").empty() &&
                         body["images"].elements().empty());
}

}  // namespace weir

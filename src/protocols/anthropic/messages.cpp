// Anthropic's Messages.
#include <nlohmann/json.hpp>

#include "protocols/anthropic/anthropic.h"
#include "protocols/fields/sampling_fields.h"
#include "protocols/responding/block_responder.h"

namespace weir {
namespace {

constexpr std::string_view kThoughtSignature = "unsigned";  // some clients drop a thought whose signature is empty

const char* anthropic_error_type(int status) {
  switch (status) {
    case 401: return "authentication_error";
    case 403: return "permission_error";
    case 404: return "not_found_error";
    case 413: return "request_too_large";
    case 429: return "rate_limit_error";
    case 503: return "overloaded_error";
    default: return status >= 500 ? "api_error" : "invalid_request_error";
  }
}

Json describe_anthropic_error(const ApiError& error) {
  return {{"type", "error"}, {"error", {{"type", anthropic_error_type(error.status)}, {"message", error.what()}}}};
}

// A call's `input` is left to the caller.
Json describe_block(const ReplyBlock& block) {
  if (block.kind == ReplyBlock::Kind::text) return {{"type", "text"}, {"text", block.text}};
  if (block.kind == ReplyBlock::Kind::thought) {
    const bool open = block.status == ReplyBlock::Status::open;
    return {{"type", "thinking"}, {"thinking", block.text}, {"signature", open ? "" : kThoughtSignature}};
  }
  return {{"type", "tool_use"}, {"id", "toolu_" + block.id}, {"name", block.tool}};
}

// `input` must be an object even for a cut call, and must not then pass for the arguments.
std::string whole_block(const ReplyBlock& block) {
  std::string text = to_wire(describe_block(block));
  if (block.kind != ReplyBlock::Kind::call) return text;
  const bool complete = block.status == ReplyBlock::Status::complete;
  return with_member(std::move(text), "input", complete ? block.text : to_wire({{"unparsed_arguments", block.text}}));
}

Json message_usage(const Outcome& outcome, const Ending& ending) {
  return {{"input_tokens", outcome.prompt_tokens - outcome.cached_tokens},
          {"cache_creation_input_tokens", 0},
          {"cache_read_input_tokens", outcome.cached_tokens},
          {"output_tokens", outcome.generated_tokens},
          {"output_tokens_details", {{"thinking_tokens", ending.reasoning_tokens}}}};
}

class MessagesResponder final : public BlockResponder {
 public:
  MessagesResponder(const Call& request, const Task& task)
      : BlockResponder(request),
        prompt_tokens_(task.request.prompt.size()),
        max_tokens_(task.request.max_tokens),
        envelope_(
            {{"id", random_id("msg_")}, {"type", "message"}, {"role", "assistant"}, {"model", request.model.name}}) {}

 private:
  // How much of the prompt is cached is not known yet. The last event's counts replace these.
  void begin() override {
    Json message = envelope_;
    message.update({{"content", Json::array()},
                    {"stop_reason", nullptr},
                    {"stop_sequence", nullptr},
                    {"usage", message_usage({.prompt_tokens = prompt_tokens_}, {})}});
    send_typed({{"type", "message_start"}, {"message", std::move(message)}});
  }

  void keep_alive() override { send_typed({{"type", "ping"}}); }

  void fail(const ApiError& error) override { send_typed(describe_anthropic_error(error)); }

  void finish() override {
    const Json stop = {{"stop_reason", stop_reason()}, {"stop_sequence", string_or_null(ending().stop.value_or(""))}};
    Json closing = {{"usage", message_usage(outcome(), ending())}, {"timings", timings_of(outcome())}};
    if (streamed()) {
      closing.update({{"type", "message_delta"}, {"delta", stop}});
      send_typed(closing);
      return send_typed({{"type", "message_stop"}});
    }
    Json message = envelope_;
    message.update(stop);
    message.update(closing);
    std::string content;
    for (const ReplyBlock& block : blocks()) content += (content.empty() ? "" : ",") + whole_block(block);
    call().channel.respond_in_pieces(
        [&](const TextSink& sink) { sink(with_member(to_wire(message), "content", fmt::format("[{}]", content))); });
  }

  void on_open(const ReplyBlock& block) override {
    Json start = describe_block(block);
    if (block.kind == ReplyBlock::Kind::call) start["input"] = Json::object();
    send_typed({{"type", "content_block_start"}, {"index", blocks().size() - 1}, {"content_block", std::move(start)}});
  }

  void on_text(const ReplyBlock& block, const std::string& added) override {
    switch (block.kind) {
      case ReplyBlock::Kind::thought: return send_delta("thinking_delta", "thinking", added);
      case ReplyBlock::Kind::text: return send_delta("text_delta", "text", added);
      case ReplyBlock::Kind::call: return send_delta("input_json_delta", "partial_json", added);
    }
  }

  void on_close(const ReplyBlock& block) override {
    if (block.kind == ReplyBlock::Kind::thought) send_delta("signature_delta", "signature", kThoughtSignature);
    send_typed({{"type", "content_block_stop"}, {"index", blocks().size() - 1}});
  }

  void send_delta(const char* type, const char* key, std::string_view text) {
    send_typed(
        {{"type", "content_block_delta"}, {"index", blocks().size() - 1}, {"delta", {{"type", type}, {key, text}}}});
  }

  const char* stop_reason() const {
    if (outcome().reason == FinishReason::length) {
      return outcome().generated_tokens < max_tokens_ ? "model_context_window_exceeded" : "max_tokens";
    }
    // Anthropic's clients close a stream's partial JSON themselves. Only this reason tells them not to trust the
    // result.
    if (ending().closed_calls < ending().calls) return "max_tokens";
    if (ending().stop) return "stop_sequence";
    return ending().calls > 0 ? "tool_use" : "end_turn";
  }

  const int prompt_tokens_;
  const int max_tokens_;
  const Json envelope_;
};

void serve_messages(const Call& call) {
  refuse_unsupported(call.body, {{"compaction"}, {"n_probs", "0"}});
  ChatRequest chat = read_messages_request(call.body);
  call.body["max_tokens"].count(0);  // the protocol requires it
  try {
    const Task task = chat_task(call.model, std::move(chat), read_task_settings(call));
    MessagesResponder(call, task).deliver({task});
  } catch (const ContextExceededError& failure) {
    throw ApiError(400, failure.what(), "context_length_exceeded");  // in Anthropic's words alone
  }
}

void serve_count_tokens(const Call& call) {
  const RenderedChat prompt = render_chat(call.model, read_messages_request(call.body), call.scope);
  call.respond({{"input_tokens", prompt.tokens.size()}});
}

constexpr Route kAnthropicRoutes[]{
    {"POST", "/v1/messages", serve_messages},
    {"POST", "/v1/messages/count_tokens", serve_count_tokens},
};

}  // namespace

extern const Protocol kAnthropic{kAnthropicRoutes, "/v1/messages", describe_anthropic_error};

}  // namespace weir

// OpenAI's Responses. Each block of the reply is an item of `output`.
#include <algorithm>
#include <ctime>
#include <nlohmann/json.hpp>

#include "protocols/fields/sampling_fields.h"
#include "protocols/openai/requests.h"
#include "protocols/responding/block_responder.h"
#include "protocols/responding/logprobs.h"

namespace weir {
namespace {

bool includes(const Field& body, std::string_view name) {
  const std::vector<Field> names = body["include"].elements();
  return std::any_of(names.begin(), names.end(), [&](const Field& field) { return field.is(name); });
}

// What every state of a response has, which is mostly the request's settings.
Json response_envelope(const Call& call, const ResponsesRequest& request) {
  Json envelope = {{"id", random_id("resp_")},
                   {"object", "response"},
                   {"created_at", std::time(nullptr)},
                   {"model", call.model.name},
                   {"error", nullptr},
                   {"incomplete_details", nullptr},
                   {"usage", nullptr},
                   {"store", false},
                   {"tools", request.tools.accepted()},
                   {"tool_choice", "auto"},
                   {"parallel_tool_calls", true}};
  for (const char* name : {"tool_choice", "parallel_tool_calls", "instructions", "max_output_tokens", "metadata",
                           "reasoning", "temperature", "text", "top_logprobs", "top_p"}) {
    const Field field = call.body[name];
    Json& echoed = envelope[name];
    if (field) echoed = field.json();
  }
  if (!request.reasoning_context.empty()) envelope["reasoning"]["context"] = request.reasoning_context;
  return envelope;
}

const char* item_status(const ReplyBlock& block) {
  if (block.status == ReplyBlock::Status::open) return "in_progress";
  return block.status == ReplyBlock::Status::complete ? "completed" : "incomplete";
}

class ResponsesResponder final : public BlockResponder {
 public:
  ResponsesResponder(const Call& request, const ResponsesRequest& asked)
      : BlockResponder(request),
        tools_(asked.tools),
        prewarms_(asked.prewarms),
        seals_thoughts_(includes(request.body, "reasoning.encrypted_content")),
        envelope_(response_envelope(request, asked)) {}

 private:
  void begin() override {
    emit("response.created", {{"response", snapshot("in_progress")}});
    keep_alive();
  }

  void keep_alive() override { emit("response.in_progress", {{"response", snapshot("in_progress")}}); }

  // The last events repeat them.
  bool keeps_scores() const override { return true; }

  void add(const GenerationEvent& event) override {
    if (event.token && event.token->score) held_scores_.push_back(*event.token->score);
    BlockResponder::add(event);
  }

  void finish() override {
    const bool cut = outcome().reason == FinishReason::length && !prewarms_;
    Json response = snapshot(cut ? "incomplete" : "completed");
    if (cut) response["incomplete_details"] = {{"reason", "max_output_tokens"}};
    response["usage"] = {
        {"input_tokens", outcome().prompt_tokens},
        {"input_tokens_details", {{"cached_tokens", outcome().cached_tokens}, {"cache_write_tokens", 0}}},
        {"output_tokens", outcome().generated_tokens},
        {"output_tokens_details", {{"reasoning_tokens", ending().reasoning_tokens}}},
        {"total_tokens", outcome().prompt_tokens + outcome().generated_tokens}};
    response["timings"] = timings_of(outcome());
    if (!streamed()) return respond(response);
    emit(cut ? "response.incomplete" : "response.completed",
         {{"response", std::move(response)}, {"timings", timings_of(outcome())}});
  }

  void fail(const ApiError& error) override {
    emit("error",
         {{"code", string_or_null(error.code)}, {"message", error.what()}, {"param", string_or_null(error.field)}});
    Json response = snapshot("failed");
    response["error"] = {{"code", error.status >= 500 ? "server_error" : "invalid_prompt"}, {"message", error.what()}};
    emit("response.failed", {{"response", std::move(response)}});
  }

  void on_open(const ReplyBlock& block) override {
    Json item = describe_item(block);
    if (block.kind != ReplyBlock::Kind::call) item["content"] = Json::array();
    emit("response.output_item.added", {{"output_index", blocks().size() - 1}, {"item", std::move(item)}});
    if (block.kind != ReplyBlock::Kind::call) emit_about(block, "content_part.added", {{"part", describe_part(block)}});
  }

  void on_text(const ReplyBlock& block, const std::string& added) override {
    if (block.kind == ReplyBlock::Kind::text) {
      emit_about(block, "output_text.delta", {{"delta", added}, {"logprobs", release_scores(block, added)}});
    } else if (block.kind == ReplyBlock::Kind::thought) {
      emit_about(block, "reasoning_text.delta", {{"delta", added}});
    } else if (!tools_.origin(block.tool).custom) {
      emit_about(block, "function_call_arguments.delta", {{"delta", added}});
    }
  }

  void on_close(const ReplyBlock& block) override {
    if (block.kind == ReplyBlock::Kind::text) {
      emit_about(block, "output_text.done", {{"text", block.text}, {"logprobs", scores_of(block)}});
    } else if (block.kind == ReplyBlock::Kind::thought) {
      emit_about(block, "reasoning_text.done", {{"text", block.text}});
    } else if (const ResponseTools::Origin& tool = tools_.origin(block.tool); !tool.custom) {
      emit_about(block, "function_call_arguments.done", {{"name", tool.name}, {"arguments", block.text}});
    } else {
      // Only now is it known whether the arguments are a single input.
      const std::string input = custom_tool_input(block.text);
      emit_about(block, "custom_tool_call_input.delta", {{"delta", input}});
      emit_about(block, "custom_tool_call_input.done", {{"input", input}});
    }
    if (block.kind != ReplyBlock::Kind::call) emit_about(block, "content_part.done", {{"part", describe_part(block)}});
    emit("response.output_item.done", {{"output_index", blocks().size() - 1}, {"item", describe_item(block)}});
  }

  // The scores of the tokens that gave this text. Those before a block's first text belong to thoughts, calls or
  // markers.
  Json release_scores(const ReplyBlock& block, const std::string& added) {
    const Tokenizer& tokenizer = call().model.engine.tokenizer();
    const size_t wanted_bytes = block.text.size() == added.size() ? added.size() : SIZE_MAX;
    auto first = held_scores_.end();
    for (size_t bytes = 0; first != held_scores_.begin() && bytes < wanted_bytes;) {
      bytes += tokenizer.bytes((--first)->token).size();
    }
    std::vector<TokenScore> released(first, held_scores_.end());
    held_scores_.clear();
    std::vector<TokenScore>& all = scores_[block.id];
    all.insert(all.end(), released.begin(), released.end());
    return describe_scores(arrays(), tokenizer, std::move(released));
  }

  Json scores_of(const ReplyBlock& block) {
    const std::vector<TokenScore>& all = scores_[block.id];
    return arrays().array(
        all.size(), [this, &all](size_t index) { return describe_score(call().model.engine.tokenizer(), all[index]); });
  }

  std::string item_id(const ReplyBlock& block) const {
    if (block.kind == ReplyBlock::Kind::call) return (tools_.origin(block.tool).custom ? "ctc_" : "fc_") + block.id;
    return (block.kind == ReplyBlock::Kind::thought ? "rs_" : "msg_") + block.id;
  }

  Json describe_part(const ReplyBlock& block) {
    if (block.kind == ReplyBlock::Kind::thought) return {{"type", "reasoning_text"}, {"text", block.text}};
    return {
        {"type", "output_text"}, {"text", block.text}, {"annotations", Json::array()}, {"logprobs", scores_of(block)}};
  }

  Json describe_call_item(const ReplyBlock& block) const {
    const ResponseTools::Origin& tool = tools_.origin(block.tool);
    Json item = {{"type", tool.custom ? "custom_tool_call" : "function_call"},
                 {"call_id", "call_" + block.id},
                 {"name", tool.name}};
    if (!tool.space.empty()) item["namespace"] = tool.space;
    if (tool.custom) {
      item["input"] = block.status == ReplyBlock::Status::open ? "" : custom_tool_input(block.text);
    } else {
      item["arguments"] = block.text;
    }
    return item;
  }

  Json describe_item(const ReplyBlock& block) {
    Json item;
    if (block.kind == ReplyBlock::Kind::call) {
      item = describe_call_item(block);
    } else if (block.kind == ReplyBlock::Kind::text) {
      item = {{"type", "message"}, {"role", "assistant"}, {"content", Json::array({describe_part(block)})}};
    } else {
      item = {{"type", "reasoning"}, {"summary", Json::array()}, {"content", Json::array({describe_part(block)})}};
      if (seals_thoughts_ && !block.text.empty()) item["encrypted_content"] = std::string(kThoughtSeal) + block.text;
    }
    item["id"] = item_id(block);
    item["status"] = item_status(block);
    return item;
  }

  Json snapshot(std::string_view status) {
    Json response = envelope_;
    response["status"] = status;
    Json& output = response["output"] = Json::array();
    for (const ReplyBlock& block : blocks()) output.push_back(describe_item(block));
    return response;
  }

  void emit(std::string_view type, const Json& members) {
    Json event = {{"type", type}, {"sequence_number", sequence_number_++}};
    event.update(members);
    send_typed(event);
  }

  void emit_about(const ReplyBlock& block, std::string_view what, Json members) {
    members["item_id"] = item_id(block);
    members["output_index"] = blocks().size() - 1;
    if (block.kind != ReplyBlock::Kind::call) members["content_index"] = 0;
    emit(fmt::format("response.{}", what), members);
  }

  const ResponseTools& tools_;
  const bool prewarms_;
  const bool seals_thoughts_;
  const Json envelope_;
  size_t sequence_number_ = 0;
  std::vector<TokenScore> held_scores_;
  std::map<std::string, std::vector<TokenScore>> scores_;  // by the id of their block
};

}  // namespace

void serve_responses(const Call& call) {
  ResponsesRequest request = read_responses_request(call.body, call.model);
  Task settings = read_task_settings(call);
  settings.request.logprobs = std::max(settings.request.logprobs, read_n_probs(call.body["top_logprobs"]));
  if (!settings.request.logprobs && includes(call.body, "message.output_text.logprobs")) settings.request.logprobs = 0;
  if (request.prewarms) {
    settings.request.max_tokens = 0;
    settings.request.prefills = true;
  }
  ResponsesResponder(call, request).deliver({chat_task(call.model, std::move(request.chat), std::move(settings))});
}

void serve_response_input_tokens(const Call& call) {
  const RenderedChat prompt = render_chat(call.model, read_responses_request(call.body, call.model).chat, call.scope);
  call.respond({{"object", "response.input_tokens"}, {"input_tokens", prompt.tokens.size()}});
}

}  // namespace weir

// OpenAI's Chat Completions.
#include <nlohmann/json.hpp>

#include "chat/conversation.h"
#include "server/openai.h"

namespace weir {
namespace {

void refuse_unsupported_chat_fields(const Field& body) {
  refuse_unsupported(body, {{"tools"},
                            {"functions"},
                            {"audio"},
                            {"modalities", R"(["text"])"},
                            {"continue_final_message", "false"},
                            {"chat_template"},
                            {"documents"},
                            {"thinking_budget_tokens", "-1"},
                            {"thinking_token_budget"}});
  refuse_unsupported(body["thinking"], {{"budget_tokens"}});
  if (const Field search = body["web_search_options"]) search.refuse_as_unsupported();
  for (const Field& choice : {body["tool_choice"], body["function_call"]}) {
    if (choice && choice.json() != "auto" && choice.json() != "none") choice.refuse_as_unsupported();
  }
}

// Nothing if the request leaves it to the template.
std::optional<bool> read_thinking_switch(const Field& body) {
  for (const Field& field : {body["chat_template_kwargs"]["enable_thinking"], body["enable_thinking"]}) {
    if (field) return field.boolean_or(false);
  }
  if (const Field type = body["thinking"]["type"]) return type.string() != "disabled";
  if (const Field effort = body["reasoning_effort"]) return effort.string() != "none";
  return std::nullopt;
}

std::optional<int> read_chat_logprobs(const Field& body) {
  const Field top = body["top_logprobs"];
  const int alternatives = top ? static_cast<int>(top.integer(0, kMostTopLogprobs)) : 0;
  if (body["logprobs"].boolean_or(false)) return alternatives;
  if (alternatives > 0) body["logprobs"].refuse("true when top_logprobs is given");
  return std::nullopt;
}

class ChatWriter final : public ChoiceWriter {
 public:
  ChatWriter(const Tokenizer& tokenizer, bool scored) : tokenizer_(tokenizer), scored_(scored) {}

  void add(const GenerationEvent& event) override {
    reply_.add(event.parts);
    if (!event.token || !event.token->score) return;
    const TokenScore& score = *event.token->score;
    Json::array_t alternatives;
    for (const TokenLogprob& other : score.top) alternatives.push_back(describe_token(other.token, other.logprob));
    scores_.emplace_back(describe_token(score.token, score.logprob))["top_logprobs"] = std::move(alternatives);
  }

  bool has_news() const override { return first_ || reply_ != Reply{} || !scores_.empty(); }

  Json take(bool streamed) override {
    Reply reply = std::exchange(reply_, {});
    Json message = Json::object();
    if (first_) message["role"] = "assistant";
    if (first_ || !reply.content.empty()) message["content"] = std::move(reply.content);
    if (!reply.reasoning.empty()) message["reasoning_content"] = std::move(reply.reasoning);
    first_ = false;

    Json choice = {{streamed ? "delta" : "message", std::move(message)}, {"logprobs", nullptr}};
    if (scored_ && !(streamed && scores_.empty())) {
      choice["logprobs"] = {{"content", std::exchange(scores_, {})}, {"refusal", nullptr}};
    }
    return choice;
  }

 private:
  Json describe_token(Token token, float logprob) const {
    const std::string_view bytes = tokenizer_.bytes(token);
    return {{"token", token_label(bytes)},
            {"logprob", finite_logprob(logprob)},
            {"bytes", std::vector<uint8_t>(bytes.begin(), bytes.end())}};
  }

  const Tokenizer& tokenizer_;
  const bool scored_;
  bool first_ = true;
  Reply reply_;
  Json::array_t scores_;
};

}  // namespace

Prompt render_chat_request(const Call& call) {
  const Field& body = call.body;
  refuse_unsupported_chat_fields(body);
  Conversation conversation;
  conversation.messages = body["messages"].json();
  conversation.add_generation_prompt = body["add_generation_prompt"].boolean_or(true);
  const std::optional<bool> thinking = read_thinking_switch(body);
  if (const Field arguments = body["chat_template_kwargs"]) conversation.template_arguments = arguments.json();
  if (thinking) conversation.template_arguments["enable_thinking"] = *thinking;
  try {
    return call.model.chat.render(conversation);
  } catch (const RequestError& failure) {
    throw ApiError(400, failure.what(), "invalid_value", "messages");
  }
}

void serve_chat_completions(const Call& call) {
  refuse_unsupported(call.body, {{"echo", "false"}, {"prompt_logprobs"}});
  std::vector<Task> tasks;
  Task& task = tasks.emplace_back(read_task_settings(call, -1));
  task.request.logprobs = read_chat_logprobs(call.body);
  task.request.prompt = task.chat.emplace(render_chat_request(call)).tokens;

  std::vector<std::unique_ptr<ChoiceWriter>> writers;
  writers.push_back(std::make_unique<ChatWriter>(call.model.engine.tokenizer(), task.request.logprobs.has_value()));
  deliver_choices(call,
                  {.id_prefix = "chatcmpl-", .object = "chat.completion", .chunk_object = "chat.completion.chunk"},
                  std::move(tasks), writers);
}

}  // namespace weir

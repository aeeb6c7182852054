// The requests of /api/chat and /api/generate.
#include <deque>

#include "base/utf8.h"
#include "protocols/fields/chat_fields.h"
#include "protocols/fields/message_list.h"
#include "protocols/fields/sampling_fields.h"
#include "protocols/llama_cpp/llama_cpp.h"
#include "protocols/ollama/ollama.h"
#include "serving/media/media_parts.h"

namespace weir {
namespace {

// The options that tell Ollama how to load a model, such as num_ctx, are the server's to decide.
Task read_ollama_settings(const Call& call) {
  Call options = call;
  options.body = call.body["options"];
  Task task = read_task_settings(options, -1, Convention::llama_cpp);
  if (const Field limit = options.body["num_predict"]; limit && limit.count(-2) != 0)
    limit_reply(task, std::max(-1, limit.count(-2)));
  const Field alternatives = call.body["top_logprobs"];
  if (call.body["logprobs"].boolean_or(false)) task.request.logprobs = read_n_probs(alternatives).value_or(0);
  return task;
}

void read_ollama_format(const Field& format, Constraints& constraints) {
  if (!format || format.is("")) return;
  if (format.is("json")) {
    constraints.response_format = ResponseFormat::json_object;
  } else if (format.json().is_object()) {
    constraints.response_format = ResponseFormat::json_schema;
    constraints.schema = to_wire(format.json());
  } else {
    format.refuse(R"("json" or a JSON schema)");
  }
}

Json content_with_images(const Field& text, const Field& images, std::vector<MediaFile>& files) {
  Json parts = Json::array();
  for (const Field& image : images.elements(kMostMediaFiles)) {
    parts.push_back(media_part(MediaKind::image, files.size()));
    const bool is_url = image.string().starts_with("data:");
    files.push_back(
        {MediaKind::image, image.path(), is_url ? MediaEncoding::url : MediaEncoding::base64, image.string()});
  }
  if (parts.empty()) return text.string_or("");
  parts.push_back(text_part(text.string_or("")));
  return parts;
}

// Ollama's calls need no ids, but templates find a result's tool by them.
class CallIds {
 public:
  Json read_calls(const Field& calls) {
    Json read = Json::array();
    unanswered_.clear();
    for (const Field& call : calls.elements()) {
      const Field function = call["function"];
      const std::string& name = function["name"].string();
      const std::string id = call["id"].string_or(fmt::format("call_{}", count_++));
      unanswered_.emplace_back(name, id);
      const Json arguments = function["arguments"] ? function["arguments"].json() : Json::object();
      read.push_back({{"id", id}, {"type", "function"}, {"function", {{"name", name}, {"arguments", arguments}}}});
    }
    return read;
  }

  void name_result(const Field& result, Json& message) {
    constexpr ptrdiff_t kMostSearched = 256;
    const Field name = result.first_of({"tool_name", "name"});
    const Field id = result["tool_call_id"];
    const auto end = unanswered_.begin() + std::min(kMostSearched, std::ssize(unanswered_));
    auto call = std::find_if(unanswered_.begin(), end, [&](const auto& one) { return id.is(one.second); });
    if (call == end)
      call = std::find_if(unanswered_.begin(), end, [&](const auto& one) { return !name || name.is(one.first); });
    if (name) message["name"] = name.string();
    if (call == end) return;
    message["tool_call_id"] = call->second;
    unanswered_.erase(call);
  }

 private:
  std::deque<std::pair<std::string, std::string>> unanswered_;  // names and ids
  size_t count_ = 0;
};

Json read_ollama_tools(const Field& tools) {
  Json read;
  for (const Field& tool : tools.elements()) {
    const Field function = tool["function"];
    const Field parameters = function["parameters"];
    read.push_back(function_tool(function["name"].string(), function["description"].string_or(""),
                                 parameters ? parameters.object() : Json(), false));
  }
  return read;
}

ChatRequest read_ollama_chat_settings(const Field& body) {
  ChatRequest chat = read_chat_settings(body);
  read_ollama_format(body["format"], chat.constraints);
  return chat;
}

Task read_untemplated(const Call& call, Task task) {
  const Field& body = call.body;
  refuse_unsupported(body, {{"images"}, {"context"}});
  const Tokenizer& tokenizer = call.model.engine.tokenizer();
  if (const std::string suffix = body["suffix"].string_or(""); suffix.empty()) {
    task.request.prompt.tokens = tokenizer.encode_prompt(body["prompt"].string());
  } else {
    const Json around = {{"input_prefix", body["prompt"].string_or("")}, {"input_suffix", suffix}};
    task.request.prompt.tokens = read_infill_prompt(Field(around), tokenizer);
    task.request.stop_tokens = infill_stop_tokens(tokenizer);
  }
  Constraints constraints;
  read_ollama_format(body["format"], constraints);
  return raw_task(call.model, constraints, std::move(task));
}

// `context` is the tokens of an earlier prompt and its reply, and the new turn follows on the next line.
void prepend_context(const Call& call, Task& task) {
  const Field field = call.body["context"];
  if (!field || field.json().empty()) return;
  if (!task.media.empty()) field.refuse("absent when there are images; /api/chat takes both");
  const Tokenizer& tokenizer = call.model.engine.tokenizer();
  std::vector<Token> tokens = field.tokens(call.model.engine.facts().vocabulary);
  std::ranges::copy(tokenizer.encode("\n"), std::back_inserter(tokens));
  std::vector<Token>& turn = task.request.prompt.tokens;
  tokens.insert(tokens.end(), turn.begin() + std::ssize(tokenizer.encode_prompt("")), turn.end());
  turn = std::move(tokens);
}

}  // namespace

Task read_ollama_chat(const Call& call) {
  ChatRequest chat = read_ollama_chat_settings(call.body);
  CallIds ids;
  for (const Field& given : call.body["messages"].elements()) {
    Json message = {{"role", ascii_lower(given["role"].string())},
                    {"content", content_with_images(given["content"], given["images"], chat.files)}};
    if (const std::string thought = given["thinking"].string_or(""); !thought.empty())
      message["reasoning_content"] = thought;
    if (!given["tool_calls"].elements().empty()) message["tool_calls"] = ids.read_calls(given["tool_calls"]);
    if (message["role"] == "tool") ids.name_result(given, message);
    chat.conversation.messages.push_back(std::move(message));
  }
  chat.conversation.tools = read_ollama_tools(call.body["tools"]);
  return chat_task(call.model, std::move(chat), read_ollama_settings(call));
}

Task read_ollama_generation(const Call& call) {
  const Field& body = call.body;
  // weir reads no Go templates, but this one only means that there is none.
  refuse_unsupported(body, {{"template", R"("{{ .Prompt }}")"}, {"width"}, {"height"}, {"steps"}});
  if (body["raw"].boolean_or(false) || !body["template"].string_or("").empty() ||
      !body["suffix"].string_or("").empty() || !call.model.chat.has_template())
    return read_untemplated(call, read_ollama_settings(call));

  ChatRequest chat = read_ollama_chat_settings(body);
  Json& messages = chat.conversation.messages;
  if (const std::string system = body["system"].string_or(""); !system.empty())
    messages.push_back({{"role", "system"}, {"content", system}});
  messages.push_back({{"role", "user"}, {"content", content_with_images(body["prompt"], body["images"], chat.files)}});
  Task task = chat_task(call.model, std::move(chat), read_ollama_settings(call));
  if (task.chat) task.chat->conversation.reset();  // a next turn comes as tokens
  prepend_context(call, task);
  return task;
}

}  // namespace weir

#include "protocols/openai/requests.h"

#include "protocols/fields/chat_fields.h"
#include "protocols/fields/media_fields.h"

namespace weir {
namespace {

void refuse_unsupported_chat_fields(const Field& body) {
  refuse_unsupported(body, {{"functions"},
                            {"audio"},
                            {"modalities", R"(["text"])"},
                            {"chat_template"},
                            {"documents"},
                            {"moderation"},
                            {"include_reasoning", "true"}});
  if (const Field format = body["reasoning_format"];
      format && !format.is("auto") && !format.is("deepseek") && !format.is("parsed"))
    format.refuse_as_unsupported();
  if (const Field search = body["web_search_options"]) search.refuse_as_unsupported();
  if (const Field choice = body["function_call"]; choice && !choice.is("auto") && !choice.is("none")) {
    choice.refuse_as_unsupported();
  }
}

Json read_chat_parts(const Field& content, std::vector<MediaFile>& files) {
  Json parts = Json::array();
  for (const Field& part : content.elements()) {
    std::optional<Json> media = read_media_part(part, files);
    parts.push_back(media ? std::move(*media) : part ? part.json() : Json());
  }
  return parts;
}

// It lifts out the files, and the members that no template reads. Rendering checks the rest.
Json read_chat_message(const Field& given, std::vector<MediaFile>& files) {
  if (!given) return nullptr;
  if (!given.json().is_object()) return given.json();
  refuse_unsupported(given, {{"function_call"}, {"audio"}});
  const Field content = given["content"];
  Json shown = Json::object();
  for (const auto& [name, value] : given.json().get_ref<const Json::object_t&>()) {
    shown.get_ref<Json::object_t&>().emplace_back(
        name, name == "content" && value.is_array() ? read_chat_parts(content, files) : value);
  }
  if (given["refusal"].is_string() && (!content || content.is(""))) shown["content"] = given["refusal"].json();
  return shown;
}

Json read_chat_messages(const Field& field, std::vector<MediaFile>& files) {
  if (!field.json().is_array()) return field.json();
  Json messages = Json::array();
  for (const Field& given : field.elements()) messages.push_back(read_chat_message(given, files));
  return messages;
}

// The template gets them as they came.
Json read_chat_tools(const Field& tools) {
  for (const Field& tool : tools.elements()) {
    if (const Field type = tool["type"]; type && !type.is("function")) type.refuse_as_unsupported();
    const Field function = tool["function"];
    function["name"].string();
    function["strict"].boolean_or(false);
    if (const Field parameters = function["parameters"]) parameters.object();
  }
  return tools ? tools.json() : Json();
}

}  // namespace

ChatRequest read_chat_completions_request(const Field& body) {
  refuse_unsupported_chat_fields(body);
  ChatRequest chat = read_chat_settings(body);
  Conversation& conversation = chat.conversation;
  conversation.messages = read_chat_messages(body["messages"], chat.files);
  apply_verbosity(body["verbosity"], conversation.messages);
  conversation.tools = read_chat_tools(body["tools"]);
  conversation.add_generation_prompt = body["add_generation_prompt"].boolean_or(true);
  if (const Field field = body["continue_final_message"]) conversation.continue_final_message = field.boolean_or(false);
  read_openai_tool_choice(body, chat);
  read_response_format(body["response_format"], chat.constraints);
  return chat;
}

}  // namespace weir

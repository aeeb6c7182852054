#include "chat/template_variables.h"

#include <algorithm>
#include <string>

#include "base/error.h"
#include "chat/conversation.h"

namespace weir {
namespace {

using Json = nlohmann::ordered_json;

// Copying JSON recurses, so this comes first.
bool nests_within(const Json& json, int levels) {
  if (!json.is_structured()) return true;
  return levels > 0 &&
         std::all_of(json.begin(), json.end(), [&](const Json& item) { return nests_within(item, levels - 1); });
}

const Json& within_nesting_limit(const Json& json, std::string_view path) {
  if (!nests_within(json, kMaxConversationNesting)) {
    throw RequestError("{} nests deeper than the limit of {}", path, kMaxConversationNesting);
  }
  return json;
}

void require_shape(bool holds, std::string_view path, std::string_view shape) {
  if (!holds) throw RequestError("{} must be {}", path, shape);
}

const std::string& string_field(const Json& object, const char* key, std::string_view path) {
  require_shape(object.is_object(), path, "an object");
  const auto field = object.find(key);
  require_shape(field != object.end() && field->is_string(), fmt::format("{}.{}", path, key), "a string");
  return field->get_ref<const std::string&>();
}

void prepare_content(Json& content, ContentForm form, const std::string& path) {
  if (content.is_null()) content = "";
  if (content.is_string()) return;
  require_shape(content.is_array(), path, "a string or an array of parts");
  std::string joined;
  for (size_t i = 0; i < content.size(); ++i) {
    const std::string part_path = fmt::format("{}[{}]", path, i);
    if (const std::string& type = string_field(content[i], "type", part_path); type != "text") {
      throw RequestError("{} has the type {}, but only text is supported", part_path,
                         Json(type).dump(-1, ' ', false, Json::error_handler_t::replace));
    }
    joined += (i > 0 ? "\n" : "") + string_field(content[i], "text", part_path);
  }
  if (form == ContentForm::string) content = std::move(joined);
}

// Templates read different names for a thought. These are the ones that transformers fills.
void prepare_thought(Json& message, const std::string& path) {
  for (const char* key : {"reasoning_content", "thinking", "reasoning"}) {
    if (!message.contains(key)) continue;
    const std::string thought = string_field(message, key, path);
    message["reasoning_content"] = thought;
    message.emplace("thinking", thought);
    return;
  }
}

// A call that the model botched stays in the history for good, so it is shown as it was, not refused.
Json decode_arguments(const std::string& text) {
  if (text.find_first_not_of(" \t\r\n") == std::string::npos) return Json::object();
  Json decoded = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (decoded.is_object() && nests_within(decoded, kMaxConversationNesting)) return decoded;
  return {{"unparsed_arguments", text}};
}

void prepare_calls(Json& calls, const std::string& path) {
  require_shape(calls.is_array(), path, "an array");
  for (size_t i = 0; i < calls.size(); ++i) {
    require_shape(calls[i].is_object(), fmt::format("{}[{}]", path, i), "an object");
    const std::string function_path = fmt::format("{}[{}].function", path, i);
    Json& function = calls[i]["function"];
    string_field(function, "name", function_path);
    Json& arguments = function["arguments"];
    if (arguments.is_null()) arguments = Json::object();
    if (arguments.is_string()) arguments = decode_arguments(arguments.get_ref<const std::string&>());
    require_shape(arguments.is_object(), function_path + ".arguments", "an object or a string of JSON");
  }
}

Json prepare_message(const Json& original, ContentForm form, const std::string& path) {
  string_field(original, "role", path);
  // Templates cope with a missing field better than with null, which they may print as "None".
  Json message = Json::object();
  auto& fields = message.get_ref<Json::object_t&>();
  for (const auto& field : original.get_ref<const Json::object_t&>()) {
    if (!field.second.is_null()) fields.push_back(field);
  }
  prepare_content(message["content"], form, path + ".content");
  prepare_thought(message, path);
  if (message.contains("tool_calls")) prepare_calls(message["tool_calls"], path + ".tool_calls");
  return message;
}

Json prepare_messages(const Json& messages, ContentForm form) {
  require_shape(messages.is_array() && !messages.empty(), "messages", "an array of at least one message");
  Json prepared = Json::array();
  for (const Json& message : messages) {
    prepared.push_back(prepare_message(message, form, fmt::format("messages[{}]", prepared.size())));
  }
  return prepared;
}

}  // namespace

Json prepare_tools(const Json& tools) {
  within_nesting_limit(tools, "tools");
  require_shape(tools.is_null() || tools.is_array(), "tools", "an array");
  for (size_t i = 0; i < tools.size(); ++i)
    require_shape(tools[i].is_object(), fmt::format("tools[{}]", i), "an object");
  return tools.empty() ? Json() : tools;
}

Json template_variables(const Conversation& conversation, ContentForm form) {
  Json variables = within_nesting_limit(conversation.template_arguments, "chat_template_kwargs");
  require_shape(variables.is_null() || variables.is_object(), "chat_template_kwargs", "an object");
  const auto define = [&](const char* name, Json value) {
    if (variables.contains(name)) throw RequestError("chat_template_kwargs cannot set {}", name);
    variables[name] = std::move(value);
  };
  define("add_generation_prompt", conversation.add_generation_prompt);
  define("tools", prepare_tools(conversation.tools));
  define("messages", prepare_messages(within_nesting_limit(conversation.messages, "messages"), form));
  return variables;
}

}  // namespace weir

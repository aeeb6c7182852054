#include "chat/rendering/template_variables.h"

#include "base/error.h"
#include "base/utf8.h"
#include "chat/conversation.h"
#include "chat/dialects/dialect.h"
#include "chat/rendering/placeholders.h"
#include "chat/reply/calls/json_text.h"
#include "chat/scanning.h"

namespace weir {
namespace {

// Copying JSON recurses, so this comes first.
const Json& within_nesting_limit(const Json& json, std::string_view path, int depth = 0) {
  if (!json.is_structured()) return json;
  if (depth == kMaxConversationNesting) {
    throw RequestError("{} nests deeper than the limit of {}", path, kMaxConversationNesting);
  }
  for (const Json& item : json) within_nesting_limit(item, path, depth + 1);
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

void append_line(std::string& text, const std::string& line) {
  if (!text.empty() && !line.empty()) text += '\n';
  text += line;
}

void set_thought(Json& message, const std::string& thought) {
  message["reasoning_content"] = thought;
  message["thinking"] = thought;
  if (message.contains("reasoning")) message["reasoning"] = thought;
}

// Replaces each number that a template might print with other digits, such as 1.50, 1e3 or one beyond 64 bits.
std::string protect_digits(std::string_view json, Placeholders& placeholders) {
  constexpr size_t kMaxSafeDigits = 18;
  std::string result;
  bool in_string = false;
  for (size_t position = 0; position < json.size();) {
    const char byte = json[position];
    const bool is_number = !in_string && (byte == '-' || (byte >= '0' && byte <= '9'));
    const size_t size = is_number      ? json.find_first_not_of(kJsonNumberBytes, position) - position
                        : byte == '\\' ? 2
                                       : 1;
    const std::string_view piece = json.substr(position, size);
    const bool is_fragile =
        is_number && (size > kMaxSafeDigits || piece == "-0" || piece.find_first_of(".eE") != piece.npos);
    result += is_fragile ? placeholders.add({.text = std::string(piece)}) : std::string(piece);
    if (byte == '"') in_string = !in_string;
    position += piece.size();
  }
  return result;
}

// A call that the model botched stays in the history for good, so it is shown as it was, not refused.
Json decode_arguments(const std::string& text, Placeholders& placeholders) {
  if (text.find_first_not_of(" \t\r\n") == std::string::npos) return Json::object();
  const auto unparsed = [&]() -> Json { return {{"unparsed_arguments", text}}; };
  if (!is_json(text)) return unparsed();
  const std::string json = protect_digits(text, placeholders);
  try {
    Json decoded = parse_json(json, "arguments", kMaxConversationNesting);
    return decoded.is_object() ? std::move(decoded) : unparsed();
  } catch (const RequestError&) {
    return unparsed();
  }
}

class MessagePreparer {
 public:
  MessagePreparer(Placeholders& placeholders, const MediaMentions& mentions)
      : placeholders_(placeholders), mentions_(mentions) {}

  Json prepare(const Json& messages) {
    require_shape(messages.is_array() && !messages.empty(), "messages", "an array of at least one message");
    Json prepared = Json::array();
    for (const Json& message : messages) {
      prepared.push_back(prepare_message(message, fmt::format("messages[{}]", prepared.size())));
    }
    return prepared;
  }

 private:
  Json prepare_message(const Json& original, const std::string& path) {
    const std::string& role = string_field(original, "role", path);
    // Templates cope with a missing field better than with null, which they may print as "None".
    Json message = Json::object();
    auto& fields = message.get_ref<Json::object_t&>();
    for (const auto& field : original.get_ref<const Json::object_t&>()) {
      if (!field.second.is_null()) fields.push_back(field);
    }
    const std::string thought_in_content = prepare_content(message["content"], role, path + ".content");
    prepare_thought(message, thought_in_content, path);
    if (message.contains("tool_calls")) prepare_calls(message["tool_calls"], path + ".tool_calls");
    return message;
  }

  // Leaves a string, or parts that each have a text. Returns the text of thinking parts.
  std::string prepare_content(Json& content, const std::string& role, const std::string& path) {
    if (content.is_null()) content = "";
    if (content.is_string()) return {};
    require_shape(content.is_array(), path, "a string or an array of parts");
    Json parts = Json::array();
    std::string thought;
    for (size_t i = 0; i < content.size(); ++i) {
      const Json& part = content[i];
      const std::string part_path = fmt::format("{}[{}]", path, i);
      const std::string& type = string_field(part, "type", part_path);
      if (type == "text") {
        string_field(part, "text", part_path);
        parts.push_back(part);
        // Qwen's template takes any part with one of these for media.
        for (const char* key : {"image", "image_url", "video"}) parts.back().erase(key);
      } else if (role != "assistant" && (type == "image" || type == "audio")) {
        const std::string& mention = type == "image" ? mentions_.image : mentions_.audio;
        parts.push_back({{"type", type}, {"text", placeholders_.add({.written = {.before = mention}})}});
      } else if (role == "assistant" && (type == "thinking" || type == "reasoning")) {
        append_line(thought, string_field(part, part.contains(type) ? type.c_str() : "text", part_path));
      } else if (role != "assistant" || type != "redacted_thinking") {
        throw RequestError("{} has the type {}, which is not supported", part_path, quote(type));
      }
    }
    content = parts.empty() ? Json("") : std::move(parts);
    return thought;
  }

  // Templates read different names for a thought. The two that are set here are the ones that transformers fills.
  static void prepare_thought(Json& message, std::string thought, const std::string& path) {
    for (const char* key : {"reasoning_content", "thinking", "reasoning", "reasoning_text"}) {
      if (!message.contains(key)) continue;
      const std::string& text = string_field(message, key, path);
      if (thought.empty()) thought = text;
    }
    if (thought.empty()) {
      for (const Json& detail : message.value("reasoning_details", Json())) {
        if (detail.contains("text") && detail["text"].is_string()) thought += detail["text"].get<std::string>();
      }
    }
    if (!thought.empty()) set_thought(message, thought);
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
      if (arguments.is_string()) arguments = decode_arguments(arguments.get_ref<const std::string&>(), placeholders_);
      require_shape(arguments.is_object(), function_path + ".arguments", "an object or a string of JSON");
    }
  }

  Placeholders& placeholders_;
  const MediaMentions& mentions_;
};

enum class InlineThought { none, open, closed };

// Moves a thought from the head of an assistant's text to its own field, so that the template writes one thought.
InlineThought lift_thought(Json& message, const ThoughtSyntax& syntax, bool may_be_open) {
  if (message["role"] != "assistant" || !message.value("reasoning_content", "").empty()) return InlineThought::none;
  const std::string content = content_text(message["content"]);
  std::string_view thought = content;
  if (!take_prefix(thought, syntax.open)) return InlineThought::none;
  take_prefix(thought, syntax.header);
  const size_t close = thought.find(syntax.close);
  if (close == std::string_view::npos && !may_be_open) return InlineThought::none;
  std::string_view answer;
  if (close != std::string_view::npos) {
    answer = thought.substr(close + syntax.close.size());
    take_prefix(answer, syntax.after_close);
    thought = thought.substr(0, close);
    if (thought.ends_with(syntax.before_close)) thought.remove_suffix(syntax.before_close.size());
  }
  set_thought(message, std::string(thought));
  message["content"] = std::string(answer);
  return close == std::string_view::npos ? InlineThought::open : InlineThought::closed;
}

// Makes the prompt end with the last message's text or, if it has none, inside its thought. Templates trim both, so
// they go around the template. Returns whether a generation prompt is still wanted.
bool continue_last_message(const Conversation& conversation, Json& messages, Placeholders& placeholders,
                           const ThoughtSyntax* thoughts) {
  Json& last = messages.back();
  const bool by_default = conversation.add_generation_prompt && last["role"] == "assistant" && !has_calls(last);
  const bool continues = conversation.continue_final_message.value_or(by_default);
  const InlineThought lifted = thoughts ? lift_thought(last, *thoughts, continues) : InlineThought::none;
  if (!continues) return conversation.add_generation_prompt;
  if (has_calls(last)) throw RequestError("the last message makes tool calls, so it cannot be continued");
  const std::string text = content_text(last["content"]);
  const std::string thought = last.value("reasoning_content", "");
  const bool is_blank = text.empty() && lifted == InlineThought::none;
  if (lifted == InlineThought::open || (is_blank && !thought.empty())) {
    set_thought(last, placeholders.add({.text = thought, .ends_prompt = true}));
    return false;
  }
  if (is_blank && last["role"] == "assistant" && messages.size() > 1) {
    messages.erase(messages.size() - 1);
    return true;
  }
  last["content"] = placeholders.add({.text = text, .ends_prompt = true});
  return false;
}

}  // namespace

Json prepare_tools(const Json& tools) {
  within_nesting_limit(tools, "tools");
  require_shape(tools.is_null() || tools.is_array(), "tools", "an array");
  for (size_t i = 0; i < tools.size(); ++i)
    require_shape(tools[i].is_object(), fmt::format("tools[{}]", i), "an object");
  return tools.empty() ? Json() : tools;
}

Json template_variables(const Conversation& conversation, Placeholders& placeholders, const ThoughtSyntax* thoughts,
                        const MediaMentions& mentions) {
  Json variables = within_nesting_limit(conversation.template_arguments, "chat_template_kwargs");
  require_shape(variables.is_null() || variables.is_object(), "chat_template_kwargs", "an object");
  const auto define = [&](const char* name, Json value) {
    if (variables.contains(name)) throw RequestError("chat_template_kwargs cannot set {}", name);
    variables[name] = std::move(value);
  };
  Json messages =
      MessagePreparer(placeholders, mentions).prepare(within_nesting_limit(conversation.messages, "messages"));
  for (size_t i = 0; thoughts && i + 1 < messages.size(); ++i) lift_thought(messages[i], *thoughts, false);
  define("add_generation_prompt", continue_last_message(conversation, messages, placeholders, thoughts));
  define("tools", prepare_tools(conversation.tools));
  define("messages", std::move(messages));
  return variables;
}

std::string content_text(const Json& content) {
  if (content.is_string()) return content.get<std::string>();
  std::string text;
  bool follows_text = false;
  for (const Json& part : content) {
    const auto& piece = part["text"].get_ref<const std::string&>();
    if (piece.empty()) continue;
    const bool is_text = part["type"] == "text";
    if (std::exchange(follows_text, is_text) && is_text) text += '\n';
    text += piece;
  }
  return text;
}

bool has_calls(const Json& message) { return message.contains("tool_calls") && !message["tool_calls"].empty(); }

}  // namespace weir

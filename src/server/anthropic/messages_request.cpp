#include "server/anthropic/messages_request.h"

#include "server/chat_fields.h"
#include "server/message_list.h"

namespace weir {
namespace {

constexpr std::string_view kBillingHeader = "x-anthropic-billing-header:";
constexpr std::string_view kReminderTag = "<system-reminder>";

// Nothing for a block that is not text.
std::optional<std::string> text_of_block(const Field& block) {
  const std::string& type = block["type"].string();
  if (type == "text") return block["text"].string();
  // These load a deferred tool. weir shows the model all of a request's tools from the start.
  if (type == "tool_reference") return fmt::format("The tool {} is available.", block["tool_name"].string());
  if ((type == "tool_addition" || type == "tool_removal") && block["tool"]["type"].is("tool_reference")) {
    return fmt::format("The tool {} is {}available.", block["tool"]["name"].string(),
                       type == "tool_removal" ? "no longer " : "");
  }
  if (type != "document" || !block["source"]["type"].is("text")) return std::nullopt;
  std::string text = block["title"].string_or("");
  append_paragraph(text, block["context"].string_or(""));
  append_paragraph(text, block["source"]["data"].string());
  return text;
}

std::string require_text_of_block(const Field& block) {
  std::optional<std::string> text = text_of_block(block);
  if (!text) block["type"].refuse_as_unsupported();
  return std::move(*text);
}

std::vector<Field> blocks_of(const Field& content) {
  if (content && !content.json().is_array()) content.refuse("a string or an array of blocks");
  return content.elements();
}

// Claude Code changes this line with every request, which would leave no prefix to reuse.
std::string without_billing_header(const std::string& text) {
  if (!text.starts_with(kBillingHeader)) return text;
  const size_t end = text.find('\n');
  return end == std::string::npos ? "" : text.substr(end + 1);
}

void read_system_text(const Field& content, MessageList& messages) {
  std::string text;
  if (content.is_string()) {
    text = without_billing_header(content.string());
  } else {
    for (const Field& block : blocks_of(content)) {
      append_paragraph(text, without_billing_header(require_text_of_block(block)));
    }
  }
  if (!text.empty()) messages.add("system", text);
}

Json read_tool_result(const Field& result) {
  const Field content = result["content"];
  Json parts = Json::array();
  if (content.is_string()) {
    parts.push_back(text_part(content.string()));
  } else {
    for (const Field& block : blocks_of(content)) {
      const std::optional<std::string> text = text_of_block(block);
      parts.push_back(text ? text_part(*text) : unreadable_part(block["type"]));
    }
  }
  if (result["is_error"].boolean_or(false)) {
    if (parts.empty() || !parts[0].contains("text")) parts.insert(parts.begin(), text_part(""));
    parts[0]["text"].get_ref<std::string&>().insert(0, "Error: ");
  }
  return parts;
}

// Claude Code sends reminders along with results. As a user's turn they would end the tool loop, and drop its thoughts.
void read_user_blocks(const Field& content, MessageList& messages) {
  bool has_results = false;
  bool only_reminders = true;
  std::string text;
  for (const Field& block : blocks_of(content)) {
    if (block["type"].is("tool_result")) {
      has_results = true;
      messages.add_result(block["tool_use_id"].string(), read_tool_result(block));
    } else {
      const std::string paragraph = require_text_of_block(block);
      only_reminders = only_reminders && paragraph.starts_with(kReminderTag);
      append_paragraph(text, paragraph);
    }
  }
  if (!has_results || !text.empty()) messages.add(has_results && only_reminders ? "system" : "user", text);
}

void read_assistant_blocks(const Field& content, MessageList& messages) {
  std::string text;
  for (const Field& block : blocks_of(content)) {
    const Field type = block["type"];
    if (type.is("thinking")) {
      messages.add_thought(block["thinking"].string());
    } else if (type.is("tool_use")) {
      messages.add_call(block["id"].string(), block["name"].string(), block["input"].object());
    } else if (!type.is("redacted_thinking")) {  // which only Anthropic can read
      text += require_text_of_block(block);
    }
  }
  messages.add_answer(text);
}

void read_turn(const Field& message, MessageList& messages) {
  const Field role = message["role"];
  const Field content = message["content"];
  const bool plain = content.json().is_string();
  if (role.string() == "user")
    return plain ? messages.add("user", content.json()) : read_user_blocks(content, messages);
  if (role.is("assistant"))
    return plain ? messages.add_answer(content.string()) : read_assistant_blocks(content, messages);
  if (!role.is("system")) role.refuse(R"("user", "assistant" or "system")");
  read_system_text(content, messages);
}

// A tool of another type is run or defined by Anthropic.
Json read_anthropic_tools(const Field& tools) {
  Json functions;
  for (const Field& tool : tools.elements()) {
    if (const Field type = tool["type"]; type && !type.is("custom")) type.refuse_as_unsupported();
    functions.push_back(function_tool(tool["name"].string(), tool["description"].string_or(""),
                                      tool["input_schema"].object(), tool["strict"].boolean_or(false)));
  }
  return functions;
}

void read_anthropic_tool_choice(const Field& choice, Constraints& constraints) {
  if (!choice) return;
  constraints.parallel_calls = !choice["disable_parallel_tool_use"].boolean_or(false);
  const Field type = choice["type"];
  if (type.is("any")) {
    constraints.tool_choice = ToolChoice::required;
  } else if (type.is("none")) {
    constraints.tool_choice = ToolChoice::none;
  } else if (type.is("tool")) {
    constraints.tool_choice = ToolChoice::named;
    constraints.tool_name = choice["name"].string();
  } else if (!type.is("auto")) {
    type.refuse(R"("auto", "any", "tool" or "none")");
  }
}

}  // namespace

ChatRequest read_messages_request(const Field& body) {
  refuse_unsupported(body, {{"container"}, {"mcp_servers"}});
  ChatRequest chat = read_chat_settings(body);
  chat.thinking = chat.thinking.value_or(false);  // as the protocol has it

  MessageList messages;
  read_system_text(body["system"], messages);
  const Field turns = body["messages"];
  if (turns.json().empty()) turns.refuse("an array of at least one message");
  for (const Field& turn : turns.elements()) read_turn(turn, messages);
  chat.conversation.messages = messages.take();
  chat.conversation.tools = read_anthropic_tools(body["tools"]);

  read_anthropic_tool_choice(body["tool_choice"], chat.constraints);
  const Field format = body["output_config"]["format"];
  read_response_format(format ? format : body["output_format"], chat.constraints);
  return chat;
}

}  // namespace weir

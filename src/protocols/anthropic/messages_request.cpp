#include "protocols/anthropic/anthropic.h"

#include "protocols/fields/chat_fields.h"
#include "protocols/fields/message_list.h"

namespace weir {
namespace {

constexpr std::string_view kBillingHeader = "x-anthropic-billing-header:";
constexpr std::string_view kReminderTag = "<system-reminder>";

// Nothing for a block that is not text.
std::optional<std::string> text_of_block(const Field& block) {
  const std::string& type = block["type"].string();
  if (type == "text") return block["text"].string();
  // read_offered_tools() does what these say.
  if (type == "tool_reference") return fmt::format("The tool {} is available.", block["tool_name"].string());
  if ((type == "tool_addition" || type == "tool_removal") && block["tool"]["type"].is("tool_reference")) {
    return fmt::format("The tool {} is {}available.", block["tool"]["name"].string(),
                       type == "tool_removal" ? "no longer " : "");
  }
  if (type != "document" || !block["source"]["type"].is("text")) return std::nullopt;
  refuse_unsupported(block["citations"], {{"enabled", "false"}});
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

Json read_tool_result(const Field& result, MessageList& messages) {
  const Field content = result["content"];
  Json parts = Json::array();
  if (content.is_string()) {
    parts.push_back(text_part(content.string()));
  } else {
    for (const Field& block : blocks_of(content)) {
      const std::optional<std::string> text = text_of_block(block);
      parts.push_back(text ? text_part(*text) : messages.result_part(block));
    }
  }
  const Field status = result["status"];
  if (status && !status.is("completed") && !status.is("failed")) status.refuse_as_unsupported();
  if (result["is_error"].boolean_or(false) || status.is("failed")) {
    if (parts.empty() || !parts[0].contains("text")) parts.insert(parts.begin(), text_part(""));
    parts[0]["text"].get_ref<std::string&>().insert(0, "Error: ");
  }
  return parts;
}

// Claude Code sends reminders along with results. As a user's turn they would end the tool loop, and drop its thoughts.
void read_user_blocks(const Field& content, MessageList& messages) {
  bool has_results = false;
  bool only_reminders = true;
  MixedContent rest;
  for (const Field& block : blocks_of(content)) {
    if (block["type"].is("tool_result")) {
      has_results = true;
      messages.add_result(block["tool_use_id"].string(), read_tool_result(block, messages));
    } else if (std::optional<Json> media = messages.media_part(block)) {
      only_reminders = false;
      rest.add_part(std::move(*media));
    } else {
      const std::string paragraph = require_text_of_block(block);
      only_reminders = only_reminders && paragraph.starts_with(kReminderTag);
      rest.add_paragraph(paragraph);
    }
  }
  if (!has_results || !rest.is_empty()) messages.add(has_results && only_reminders ? "system" : "user", rest.take());
}

void read_assistant_blocks(const Field& content, MessageList& messages) {
  std::string text;
  for (const Field& block : blocks_of(content)) {
    const Field type = block["type"];
    if (type.is("thinking")) {
      messages.add_thought(block["thinking"].string());
    } else if (type.is("tool_use")) {
      messages.add_call(block["id"].string(), block["name"].string(), block["input"].object());
    } else if (!type.is("redacted_thinking") && !type.is("fallback")) {  // which only Anthropic can read
      text += require_text_of_block(block);
    }
  }
  messages.add_answer(text);
}

void read_system_turn(const Field& message, bool user_follows, MessageList& messages) {
  const Field end = message["clear_at"];
  if (end && !end.is("never") && !end.is("next_user_message")) end.refuse(R"("never" or "next_user_message")");
  if (!message["output_config"]) message["content"].json();
  if (!user_follows || !end.is("next_user_message")) read_system_text(message["content"], messages);
}

void read_turn(const Field& message, bool user_follows, MessageList& messages) {
  const Field role = message["role"];
  if (role.string() == "system") return read_system_turn(message, user_follows, messages);
  if (!role.is("user") && !role.is("assistant")) role.refuse(R"("user", "assistant" or "system")");
  refuse_unsupported(message, {{"clear_at"}, {"output_config"}});
  const Field content = message["content"];
  const bool plain = content.json().is_string();
  if (role.is("user")) return plain ? messages.add("user", content.json()) : read_user_blocks(content, messages);
  return plain ? messages.add_answer(content.string()) : read_assistant_blocks(content, messages);
}

void read_turns(const Field& field, MessageList& messages) {
  if (field.json().empty()) field.refuse("an array of at least one message");
  const std::vector<Field> turns = field.elements();
  size_t last_user = 0;
  for (size_t index = 0; index < turns.size(); ++index)
    if (turns[index]["role"].is("user")) last_user = index;
  for (size_t index = 0; index < turns.size(); ++index) read_turn(turns[index], index < last_user, messages);
}

void apply_context_edits(const Field& edits, Json& messages) {
  for (const Field& edit : edits.elements()) {
    if (const Field type = edit["type"]; !type.string().starts_with("clear_thinking_")) type.refuse_as_unsupported();
    const Field keep = edit["keep"];
    if (keep.is("all") || keep["type"].is("all")) continue;
    keep_last_thoughts(messages, keep ? keep["value"].count(0) : 1);
  }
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
  refuse_unsupported(body, {{"container"}, {"mcp_servers"}, {"thread"}});
  refuse_unsupported(body["resumption"], {{"type", R"("disabled")"}});
  refuse_unsupported(body["output_config"], {{"task_budget"}});
  ChatRequest chat = read_chat_settings(body);
  chat.thinking = chat.thinking.value_or(false);  // as the protocol has it

  MessageList messages;
  read_system_text(body["system"], messages);
  read_turns(body["messages"], messages);
  messages.move_to(chat);
  apply_context_edits(body["context_management"]["edits"], chat.conversation.messages);
  chat.conversation.tools = read_offered_tools(body);
  // A system message sets the effort for the turns after it.
  for (const Field& turn : body["messages"].elements()) {
    if (const Field effort = turn["output_config"]["effort"])
      chat.conversation.template_arguments["reasoning_effort"] = effort.string();
  }

  read_anthropic_tool_choice(body["tool_choice"], chat.constraints);
  const Field format = body["output_config"]["format"];
  read_response_format(format ? format : body["output_format"], chat.constraints);
  return chat;
}

}  // namespace weir

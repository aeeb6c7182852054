#include "protocols/fields/message_list.h"

#include "base/log.h"
#include "serving/task.h"

namespace weir {

void MessageList::add(std::string_view role, Json content) {
  messages_.push_back({{"role", role}, {"content", std::move(content)}});
}

void MessageList::add_result(const std::string& call_id, Json content) {
  add("tool", std::move(content));
  messages_.back()["tool_call_id"] = call_id;
}

void MessageList::add_thought(std::string_view text) {
  if (text.empty()) return;
  Json& message = assistant_message();
  append_paragraph(message.emplace("reasoning_content", "").first->get_ref<std::string&>(), text);
}

void MessageList::add_answer(std::string_view text) {
  append_paragraph(assistant_message()["content"].get_ref<std::string&>(), text);
}

void MessageList::add_call(const std::string& id, const std::string& name, Json arguments) {
  assistant_message()["tool_calls"].push_back(
      {{"id", id}, {"type", "function"}, {"function", {{"name", name}, {"arguments", std::move(arguments)}}}});
}

Json& MessageList::assistant_message() {
  if (messages_.empty() || messages_.back()["role"] != "assistant") add("assistant", "");
  return messages_.back();
}

void append_paragraph(std::string& text, std::string_view paragraph) {
  if (!text.empty() && !paragraph.empty()) text += "\n\n";
  text += paragraph;
}

Json text_part(std::string_view text) { return {{"type", "text"}, {"text", text}}; }

Json MessageList::result_part(const Field& part) {
  const Field type = part["type"];
  if (type.string().find("video") == std::string::npos) {
    if (std::optional<Json> media = media_part(part)) return std::move(*media);
  }
  logger().warn("{} is {}, which the model cannot read; it is shown a note instead", type.path(),
                to_log(type.string()));
  return text_part(fmt::format("[{} not supported]", type.string()));
}

void MessageList::move_to(ChatRequest& chat) {
  chat.conversation.messages = std::move(messages_);
  chat.files = std::move(files_);
}

void MixedContent::add_paragraph(std::string_view paragraph) { append_paragraph(text_, paragraph); }

void MixedContent::add_part(Json part) {
  if (!text_.empty()) parts_.push_back(text_part(std::exchange(text_, {})));
  parts_.push_back(std::move(part));
}

Json MixedContent::take() {
  if (parts_.empty()) return std::move(text_);
  if (!text_.empty()) parts_.push_back(text_part(text_));
  return std::move(parts_);
}

}  // namespace weir

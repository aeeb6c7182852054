#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <iterator>
#include <nlohmann/json.hpp>

#include "base/json.h"
#include "chat/dialects/dialect.h"
#include "chat/rendering/placeholders.h"
#include "chat/rendering/repairs/edits.h"
#include "chat/rendering/template_variables.h"
#include "chat/reply/calls/cursor.h"

namespace weir {
namespace {

bool is_instruction(const Json& message) { return message["role"] == "system" || message["role"] == "developer"; }
bool is_tool_result(const Json& message) { return message["role"] == "tool"; }

// A reminder is an instruction that comes after the conversation has started.
template <typename Change>
void change_reminders(Json& messages, const Change& change) {
  for (auto message = std::find_if_not(messages.begin(), messages.end(), is_instruction); message != messages.end();
       ++message) {
    if (is_instruction(*message)) change(*message);
  }
}

void turn_parts_into_text(Json& message) {
  if (!message["content"].is_array()) return;
  for (Json& part : message["content"]) part["type"] = "text";
}

}  // namespace

void join_all_parts(const RepairTarget& target) {
  for (Json& message : target.messages) message["content"] = content_text(message["content"]);
}

void write_media_as_text(const RepairTarget& target) {
  for (Json& message : target.messages) turn_parts_into_text(message);
}

void write_results_media_as_text(const RepairTarget& target) {
  for (Json& message : target.messages) {
    if (is_tool_result(message)) turn_parts_into_text(message);
  }
}

void join_instruction_parts(const RepairTarget& target) {
  for (Json& message : target.messages) {
    if (is_instruction(message)) message["content"] = content_text(message["content"]);
  }
}

void merge_leading_instructions(const RepairTarget& target) {
  Json& messages = target.messages;
  for (Json& message : messages) {
    if (is_instruction(message)) message["role"] = "system";
  }
  const auto end = std::find_if_not(messages.begin(), messages.end(), is_instruction);
  if (end - messages.begin() < 2) return;
  std::string merged;
  for (auto message = messages.begin(); message != end; ++message) {
    const std::string text = content_text((*message)["content"]);
    if (!merged.empty() && !text.empty()) merged += "\n\n";
    merged += text;
  }
  messages.front()["content"] = std::move(merged);
  messages.erase(std::next(messages.begin()), end);
}

// Qwen's template looks for the last question, and does not count a user message that is a result in tags. The turn
// that this adds vanishes from the output.
void add_unseen_question(const RepairTarget& target) {
  Json& messages = target.messages;
  const TurnSyntax& turns = target.turns;
  const auto is_question = [&](const Json& message) {
    if (message["role"] != "user") return false;
    const std::string text = boost::algorithm::trim_copy(content_text(message["content"]));
    return !text.starts_with(turns.open_result) || !text.ends_with(turns.close_result);
  };
  if (std::any_of(messages.begin(), messages.end(), is_question)) return;
  const std::string placeholder =
      target.placeholders.add({.found = {std::string(turns.open) + "user\n", std::string(turns.close) + "\n"}});
  messages.insert(std::find_if_not(messages.begin(), messages.end(), is_instruction),
                  Json{{"role", "user"}, {"content", placeholder}});
}

void move_reminders_after_results(const RepairTarget& target) {
  auto& messages = target.messages.get_ref<Json::array_t&>();
  for (auto message = messages.begin(); message != messages.end(); ++message) {
    if (!has_calls(*message)) continue;
    const auto end = std::find_if(std::next(message), messages.end(),
                                  [](const Json& next) { return !is_instruction(next) && !is_tool_result(next); });
    std::stable_partition(std::next(message), end, is_tool_result);
  }
}

// Qwen's template does not count a user message in a result's tags as a question. The output is a system turn.
void pass_reminders_as_results(const RepairTarget& target) {
  const std::string open(target.turns.open_result);
  const std::string close(target.turns.close_result);
  change_reminders(target.messages, [&](Json& message) {
    const std::string placeholder = target.placeholders.add({.text = content_text(message["content"]),
                                                             .found = {"user\n" + open, close},
                                                             .written = {.before = "system\n"}});
    message["role"] = "user";
    message["content"] = std::string(open).append(placeholder).append(close);
  });
}

void pass_reminders_as_user(const RepairTarget& target) {
  change_reminders(target.messages, [](Json& message) { message["role"] = "user"; });
}

void pass_stray_results_as_user(const RepairTarget& target) {
  bool follows_calls = false;
  for (Json& message : target.messages) {
    if (!is_tool_result(message)) {
      follows_calls = has_calls(message);
    } else if (!follows_calls) {
      message["role"] = "user";
    }
  }
}

// Gemma's results stand inside the model's turn. An empty message from the model ends it.
void close_turns_after_results(const RepairTarget& target) {
  Json messages = Json::array();
  for (Json& message : target.messages) {
    const bool after_result = !messages.empty() && is_tool_result(messages.back());
    if (after_result && !is_tool_result(message) && message["role"] != "assistant") {
      messages.push_back({{"role", "assistant"}, {"content", ""}});
    }
    messages.push_back(std::move(message));
  }
  target.messages = std::move(messages);
}

// The template sees a message without text, and the text rides on the first call's name to the place where the model
// wrote it. In Gemma's own format, with `tool_responses`, the text is what the model said after the results.
void put_text_before_calls(const RepairTarget& target) {
  if (!target.dialect.calls) return;
  const CallSyntax& syntax = *target.dialect.calls;
  const std::string opener = std::string(syntax.open).append(syntax.before_name);
  for (Json& message : target.messages) {
    if (!has_calls(message) || message.contains("tool_responses")) continue;
    std::string text = content_text(message["content"]);
    message["content"] = "";
    if (text.empty()) continue;
    const std::string placeholder =
        target.placeholders.add({.text = std::move(text),
                                 .found = {.before = opener},
                                 .written = {.after = std::string(syntax.after_text) + opener}});
    message["tool_calls"][0]["function"]["name"].get_ref<std::string&>().insert(0, placeholder);
  }
}

// Only a whole thought at the start of the text is one, and is left to the template.
void hide_mentioned_markers(const RepairTarget& target) {
  if (!target.dialect.thoughts) return;
  const ThoughtSyntax& syntax = *target.dialect.thoughts;
  const auto hide = [&](Json& field) {
    auto& text = field.get_ref<std::string&>();
    const size_t close = trim_call_space(text).starts_with(syntax.open) ? text.find(syntax.close) : std::string::npos;
    const size_t start = close == std::string::npos ? 0 : close + syntax.close.size();
    std::string answer = text.substr(start);
    for (const std::string_view marker : {syntax.open, syntax.close}) {
      if (answer.find(marker) == std::string::npos) continue;
      answer =
          boost::algorithm::replace_all_copy(answer, marker, target.placeholders.add({.text = std::string(marker)}));
    }
    text.replace(start, std::string::npos, answer);
  };
  for (Json& message : target.messages) {
    if (message["role"] != "assistant") continue;
    Json& content = message["content"];
    if (content.is_string()) {
      hide(content);
    } else {
      for (Json& part : content) hide(part["text"]);
    }
  }
}

}  // namespace weir

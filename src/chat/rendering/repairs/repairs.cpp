#include "chat/rendering/repairs/repairs.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "chat/conversation.h"
#include "chat/dialects/dialect.h"
#include "chat/rendering/effort.h"
#include "chat/rendering/placeholders.h"
#include "chat/rendering/template_variables.h"

namespace weir {
namespace {

struct Repair {
  const char* fault;
  void (*edit)(const RepairTarget&);
  // The probe: an object of `messages` and perhaps `tools`, and what the prompt must and must not show.
  std::string conversation;
  std::vector<std::string_view> in_order;
  std::string_view absent;
};

// In the order in which they are tried and applied.
std::vector<Repair> known_repairs(const Dialect& dialect, const TurnSyntax& turns) {
  constexpr const char* kReminder = R"({"messages": [
      {"role": "user", "content": "Q1"}, {"role": "assistant", "content": "A1"},
      {"role": "system", "content": "S1"}, {"role": "user", "content": "Q2"}]})";
  const ThoughtSyntax thoughts = dialect.thoughts.value_or(ThoughtSyntax());
  return {
      {"takes only strings as content",
       join_all_parts,
       R"({"messages": [{"role": "user", "content": [{"type": "text", "text": "Q1"}]}]})",
       {"Q1"},
       "'Q1'"},
      {"takes only strings as instructions",
       join_instruction_parts,
       R"({"messages": [{"role": "system", "content": [{"type": "text", "text": "S1"}]},
                        {"role": "user", "content": "Q1"}]})",
       {"S1"},
       "'S1'"},
      {"does not merge leading instructions",
       merge_leading_instructions,
       R"({"messages": [{"role": "system", "content": "S1"}, {"role": "developer", "content": "S2"},
                        {"role": "user", "content": "Q1"}]})",
       {"S1\n\nS2", "Q1"}},
      {"needs a question", add_unseen_question, R"({"messages": [{"role": "system", "content": "S1"}]})", {"S1"}},
      {"drops results after a reminder",
       move_reminders_after_results,
       R"({"messages": [{"role": "user", "content": "Q1"},
                        {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "F1"}}]},
                        {"role": "system", "content": "S1"}, {"role": "tool", "tool_call_id": "1", "content": "R1"}]})",
       {"R1"}},
      {"does not show a reminder in place", pass_reminders_as_results, kReminder, {"A1", "S1", "Q2"}},
      {"has no turn for a reminder", pass_reminders_as_user, kReminder, {"A1", "S1", "Q2"}},
      {"drops a result without a call",
       pass_stray_results_as_user,
       R"({"messages": [{"role": "user", "content": "Q1"}, {"role": "assistant", "content": "A1"},
                        {"role": "tool", "tool_call_id": "1", "content": "R1"}]})",
       {"R1"}},
      {"starts a turn inside the model's",
       close_turns_after_results,
       R"({"messages": [{"role": "user", "content": "Q1"},
                        {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "F1"}}]},
                        {"role": "tool", "tool_call_id": "1", "content": "R1"}, {"role": "user", "content": "Q2"}]})",
       {"R1", turns.close, "Q2"}},
      {"puts text after the results of its calls",
       put_text_before_calls,
       R"({"messages": [{"role": "user", "content": "Q1"},
                        {"role": "assistant", "content": "A1", "tool_calls": [{"id": "1", "function": {"name": "F1"}}]},
                        {"role": "tool", "tool_call_id": "1", "content": "R1"}]})",
       {"A1", "F1", "R1"}},
      // After the last one, since a placeholder cannot stand inside the text of another.
      {"drops an answer's text around the markers of thoughts",
       hide_mentioned_markers,
       fmt::format(
           R"({{"messages": [{{"role": "user", "content": "Q1"}}, {{"role": "assistant", "content": "A1{}A2{}A3"}},
                        {{"role": "user", "content": "Q2"}}]}})",
           thoughts.close, thoughts.open),
       {"A1", thoughts.close, "A2", thoughts.open, "A3"}},
      {"hides types behind anyOf and $ref",
       spell_out_types,
       R"({"messages": [{"role": "user", "content": "Q1"}],
           "tools": [{"type": "function", "function": {"name": "F1", "description": "", "parameters": {
               "type": "object", "properties": {"P1": {"anyOf": [{"type": "string", "enum": ["E1"]}, {"type": "null"}]}}}}}]})",
       {"P1", "E1"}},
      {"omits parameters that are named like keywords",
       disguise_keyword_names,
       R"({"messages": [{"role": "user", "content": "Q1"}],
           "tools": [{"type": "function", "function": {"name": "F1", "description": "", "parameters": {
               "type": "object", "properties": {"description": {"type": "string", "description": "P1"}}}}}]})",
       {"P1"}},
  };
}

void add_media_repairs(const char* type, std::string_view mention, std::vector<Repair>& repairs) {
  if (mention.empty()) return;
  const std::string parts = fmt::format(R"([{{"type": "text", "text": "P1"}}, {{"type": "{}"}}])", type);
  repairs.push_back({"does not show media",
                     write_media_as_text,
                     fmt::format(R"({{"messages": [{{"role": "user", "content": {}}}]}})", parts),
                     {"P1", mention}});
  repairs.push_back({"drops the media of results",
                     write_results_media_as_text,
                     fmt::format(R"({{"messages": [{{"role": "user", "content": "Q1"}},
                         {{"role": "assistant", "tool_calls": [{{"id": "1", "function": {{"name": "F1"}}}}]}},
                         {{"role": "tool", "tool_call_id": "1", "content": {}}}]}})",
                                 parts),
                     {"P1", mention}});
}

// The prompt under the repairs chosen so far, or nothing if the template raises or leaves out what is to be continued.
std::string run_probe(const Repairs& repairs, std::string_view conversation, const MediaMentions& mentions,
                      const Repairs::Render& render) {
  Json request = Json::parse(conversation);
  Conversation probe;
  probe.messages = request["messages"];
  probe.tools = request["tools"];
  probe.template_arguments = request["arguments"];
  Placeholders placeholders;
  Json variables = template_variables(probe, placeholders, nullptr, mentions);
  repairs.apply(variables, placeholders);
  try {
    return placeholders.fill(render(variables)).text;
  } catch (const jinja::TemplateError&) {
    return {};
  } catch (const RequestError&) {
    return {};
  }
}

bool passes(const Repair& repair, const std::string& text) {
  size_t position = 0;
  for (const std::string_view wanted : repair.in_order) position = text.find(wanted, position);
  return position != std::string::npos && (repair.absent.empty() || text.find(repair.absent) == std::string::npos);
}

}  // namespace

Repairs::Repairs(const Dialect& dialect, const TurnSyntax& turns, const MediaMentions& mentions, const Render& render)
    : dialect_(&dialect), turns_(&turns) {
  const auto probe = [&](std::string_view conversation) { return run_probe(*this, conversation, mentions, render); };
  std::vector<Repair> repairs = known_repairs(dialect, turns);
  add_media_repairs("image", mentions.image, repairs);
  add_media_repairs("audio", mentions.audio, repairs);
  for (const Repair& repair : repairs) {
    if (passes(repair, probe(repair.conversation))) continue;
    chosen_.push_back(repair.edit);
    if (passes(repair, probe(repair.conversation))) {
      logger().debug("the chat template {}; this is repaired", repair.fault);
    } else {
      chosen_.pop_back();
    }
  }
  // A template that raises on tools speaks for itself.
  const std::string with_tool = probe(R"({"messages": [{"role": "user", "content": "Q1"}],
      "tools": [{"type": "function", "function": {"name": "F1", "description": "",
                                                  "parameters": {"type": "object", "properties": {}}}}]})");
  ignores_tools_ = !with_tool.empty() && with_tool.find("F1") == std::string::npos;

  const std::string with_thought = probe(R"({"messages": [{"role": "user", "content": "Q1"},
      {"role": "assistant", "reasoning_content": "T1", "content": "A1"}]})");
  if (dialect.thoughts && with_thought.find("T1") != std::string::npos) shown_thoughts_ = &*dialect.thoughts;

  // Kept apart until all are tried, since apply() would replace a level by one that is known already.
  std::vector<int> efforts;
  for (int level = 0; level < std::ssize(kEffortLevels); ++level) {
    const std::string with_effort = probe(fmt::format(R"({{"messages": [{{"role": "user", "content": "Q1"}}],
        "arguments": {{"enable_thinking": true, "reasoning_effort": "{}"}}}})",
                                                      kEffortLevels[level]));
    if (!with_effort.empty()) efforts.push_back(level);
  }
  efforts_ = std::move(efforts);
}

void Repairs::apply(Json& variables, Placeholders& placeholders) const {
  const RepairTarget target{variables.at("messages"), variables.at("tools"), placeholders, *dialect_, *turns_};
  if (ignores_tools_ && !target.tools.is_null()) {
    throw RequestError("this model's chat template does not show it tools; leave out tools, or give another with {}",
                       option::kTemplateFile);
  }
  for (const auto edit : chosen_) edit(target);
  const auto effort = variables.find("reasoning_effort");
  if (effort == variables.end() || !effort->is_string() || efforts_.empty()) return;
  const auto wanted = std::ranges::find(kEffortLevels, effort->get_ref<const std::string&>()) - kEffortLevels.begin();
  if (wanted == std::ssize(kEffortLevels)) return;
  // The accepted level that is nearest, and the higher of two.
  const auto distance = [wanted](int level) { return std::abs(level - wanted); };
  *effort = std::string(kEffortLevels[*std::ranges::min_element(efforts_.rbegin(), efforts_.rend(), {}, distance)]);
}

}  // namespace weir

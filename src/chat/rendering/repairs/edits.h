// The changes that repairs make to a template's variables. docs/chat.md says what each is for.
#pragma once

#include "base/json.h"

namespace weir {

class Placeholders;
struct Dialect;
struct TurnSyntax;

struct RepairTarget {
  Json& messages;  // as template_variables() leaves them
  Json& tools;     // null, or an array of objects
  Placeholders& placeholders;
  const Dialect& dialect;
  const TurnSyntax& turns;
};

// message_edits.cpp
void join_all_parts(const RepairTarget& target);
void write_media_as_text(const RepairTarget& target);
void write_results_media_as_text(const RepairTarget& target);
void join_instruction_parts(const RepairTarget& target);
void merge_leading_instructions(const RepairTarget& target);
void add_unseen_question(const RepairTarget& target);
void move_reminders_after_results(const RepairTarget& target);
void pass_reminders_as_results(const RepairTarget& target);
void pass_reminders_as_user(const RepairTarget& target);
void pass_stray_results_as_user(const RepairTarget& target);
void close_turns_after_results(const RepairTarget& target);
void put_text_before_calls(const RepairTarget& target);
void hide_mentioned_markers(const RepairTarget& target);

// schema_edits.cpp
void spell_out_types(const RepairTarget& target);
void disguise_keyword_names(const RepairTarget& target);

}  // namespace weir

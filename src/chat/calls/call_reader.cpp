#include "chat/calls/call_reader.h"

#include <strings.h>

#include "chat/dialects/dialect.h"

namespace weir {
namespace {

constexpr std::string_view kNameDelimiters = " \n\t\r<>{}()\"'";

bool take_after_newlines(CallCursor& cursor, const CallSyntax& syntax, std::string_view marker) {
  for (const std::string_view lead : {syntax.after_text, syntax.between, std::string_view()}) {
    if (cursor.attempt([&] { return cursor.take(lead) && cursor.take(marker); })) return true;
  }
  return false;
}

// The only tool of this name, if case and the namespaces of other models' prompts are ignored.
const DeclaredTools::Tool* find_misspelled_tool(const DeclaredTools& tools, std::string_view written) {
  for (const std::string_view prefix : {"functions.", "functions:", "default_api.", "default_api:"}) {
    if (written.starts_with(prefix)) written.remove_prefix(prefix.size());
  }
  const DeclaredTools::Tool* found = nullptr;
  for (const DeclaredTools::Tool& tool : tools.all()) {
    if (tool.name.size() != written.size() || strncasecmp(tool.name.data(), written.data(), written.size()) != 0)
      continue;
    if (found) return nullptr;
    found = &tool;
  }
  return found;
}

}  // namespace

bool CallReader::take_opener(CallCursor& cursor, const CallSyntax& syntax) {
  return take_after_newlines(cursor, syntax, syntax.open);
}

bool CallReader::take_inner_opener(CallCursor& cursor, const CallSyntax& syntax) {
  return syntax.arguments == CallSyntax::Arguments::tags &&
         take_after_newlines(cursor, syntax, trim_call_space(syntax.before_name));
}

CallReader::CallReader(const CallSyntax& syntax, DeclaredTools tools, std::string_view opener)
    : syntax_(&syntax),
      tools_(std::move(tools)),
      text_(opener),
      position_(opener.size()),
      has_opener_(opener.ends_with(syntax.open)) {}

void CallReader::push(char byte) {
  text_ += byte;
  advance(/*complete=*/false);
}

void CallReader::finish() { advance(/*complete=*/true); }

void CallReader::cut() {
  status_ = tool() ? Status::cut : Status::fault;
  if (status_ == Status::fault) return;
  const std::string_view rest = std::string_view(text_).substr(position_);
  if (object_) object_->cut(rest, json_);
  if (tags_) tags_->cut(rest, json_);
  position_ = text_.size();
}

void CallReader::advance(bool complete) {
  while (status_ == Status::reading) {
    CallCursor cursor(std::string_view(text_).substr(position_), complete);
    if (step(cursor)) {
      position_ = text_.size() - cursor.unread();
    } else if (cursor.starved()) {
      return;
    } else {
      status_ = Status::fault;
    }
  }
}

bool CallReader::step(CallCursor& cursor) {
  if (!tool_) return read_header(cursor);
  if (tags_) {
    if (!tags_->step(cursor, json_)) return false;
    if (tags_->done()) tags_.reset();
    return true;
  }
  if (!object_) return read_closer(cursor);
  if (object_->lacks_only_the_last_bracket() && cursor.at(syntax_->close)) {
    object_.reset();
    return true;
  }
  if (!object_->step(cursor, json_)) return false;
  if (object_->done()) {
    json_.pop_back();
    object_.reset();
  }
  return true;
}

bool CallReader::read_header(CallCursor& cursor) {
  const bool is_json = has_opener_ && cursor.attempt([&] { return take_json_header(cursor); });
  if (!is_json && !cursor.attempt([&] { return take_native_header(cursor); })) {
    tool_ = nullptr;
    return false;
  }
  ValueSchema parameters(*tool_->parameters);
  if (!is_json && syntax_->arguments == CallSyntax::Arguments::tags) {
    tags_.emplace(*syntax_, std::move(parameters));
    json_ = "{";
  } else if (cursor.at("{")) {
    object_.emplace(std::move(parameters));
  } else {
    json_ = "{";
  }
  return true;
}

bool CallReader::take_native_header(CallCursor& cursor) {
  if (syntax_->arguments == CallSyntax::Arguments::tags) {
    if (has_opener_ && !cursor.take_spaced(trim_call_space(syntax_->before_name)) &&
        !cursor.take_spaced("<function name=")) {
      return false;
    }
    const bool quoted = cursor.take("\"");
    return take_name(cursor) && cursor.take(quoted ? "\">" : ">");
  }
  cursor.take_spaced(syntax_->before_name);
  cursor.skip_space();
  if (!take_name(cursor)) return false;
  cursor.skip_space();
  return cursor.at("{") || cursor.at(syntax_->close);
}

// The form that older models were taught: {"name": "NAME", "arguments": {...}}. read_closer() takes its last brace.
bool CallReader::take_json_header(CallCursor& cursor) {
  const bool named = cursor.take_spaced("{") && cursor.take_spaced("\"name\"") && cursor.take_spaced(":") &&
                     cursor.take_spaced("\"") && take_name(cursor) && cursor.take("\"") && cursor.take_spaced(",");
  if (!named || !(cursor.take_spaced("\"arguments\"") || cursor.take_spaced("\"parameters\""))) return false;
  if (!cursor.take_spaced(":")) return false;
  cursor.skip_space();
  return cursor.at("{");
}

bool CallReader::take_name(CallCursor& cursor) {
  // A declared name may hold any bytes.
  for (const DeclaredTools::Tool& tool : tools_.all()) {
    if (!cursor.attempt([&] { return cursor.take(tool.name) && cursor.at_one_of("{<>\""); })) continue;
    tool_ = &tool;
    return true;
  }
  const std::string_view written = cursor.take_word(kNameDelimiters);
  tool_ = tools_.find(written);
  if (!tool_) tool_ = find_misspelled_tool(tools_, written);
  return tool_ != nullptr;
}

// A call may lack its opener or its closer, but not both.
bool CallReader::read_closer(CallCursor& cursor) {
  const auto at_next_part = [&] {
    return cursor.at(syntax_->open) || (!syntax_->await_result.empty() && cursor.at(syntax_->await_result)) ||
           cursor.at_end();
  };
  if (!cursor.take(syntax_->close) && !(has_opener_ && at_next_part())) return cursor.take_space() || cursor.take("}");
  json_ += '}';
  status_ = Status::complete;
  return true;
}

}  // namespace weir

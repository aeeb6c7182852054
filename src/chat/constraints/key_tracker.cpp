#include "chat/constraints/key_tracker.h"

#include "chat/constraints/lexicon.h"

namespace weir {

bool KeyTracker::push(std::string_view bytes) {
  for (const char byte : bytes) {
    if (place_ == Place::untracked) break;
    const bool has_tags = outline_->arguments == CallSyntax::Arguments::tags;
    const bool fits = place_ == Place::head  ? push_head(byte)
                      : place_ == Place::key ? push_key(byte)
                      : has_tags             ? push_tagged_value(byte)
                                             : push_bare_value(byte);
    if (!fits) return false;
  }
  return true;
}

// Moves along the literal if it can. Once the literal is whole, nothing is left matched.
bool KeyTracker::continues(const std::string& literal, char byte) {
  const size_t length = matched_.size();
  if (literal.size() <= length || literal[length] != byte || !literal.starts_with(matched_)) return false;
  matched_ = std::string_view(literal).substr(0, length + 1 == literal.size() ? 0 : length + 1);
  return true;
}

bool KeyTracker::push_head(char byte) {
  for (const CallOutline::Tool& tool : outline_->tools) {
    if (!continues(tool.head, byte)) continue;
    tool_ = &tool;
    if (!matched_.empty()) return true;
    const bool has_tags = outline_->arguments == CallSyntax::Arguments::tags;
    place_ = !tool.takes_any_key ? Place::key : has_tags ? Place::value : Place::untracked;
    return true;
  }
  return false;
}

bool KeyTracker::push_key(char byte) {
  for (size_t key = 0; key < tool_->keys.size(); ++key) {
    if (written_[key] || !continues(tool_->keys[key], byte)) continue;
    if (matched_.empty()) {
      written_.set(key);
      place_ = Place::value;
    }
    return true;
  }
  if (!has_required_keys() || !continues(outline_->ending, byte)) return false;
  if (matched_.empty()) place_ = Place::untracked;
  return true;
}

bool KeyTracker::push_bare_value(char byte) {
  if (byte == kQuoteByte[0]) in_string_ = !in_string_;
  if (in_string_) return true;
  if (depth_ == 0 && byte == ',') {
    place_ = Place::key;
    return written_.count() < tool_->keys.size();
  }
  if (depth_ == 0 && byte == '}') {
    place_ = Place::untracked;
    return has_required_keys();
  }
  if (byte == '{' || byte == '[') ++depth_;
  if (byte == '}' || byte == ']') --depth_;
  return true;
}

bool KeyTracker::push_tagged_value(char byte) {
  constexpr std::string_view kClosingTag = "</parameter>";
  if (byte != kClosingTag[closing_]) {
    after_newline_ = byte == '\n';
    closing_ = byte == kClosingTag[0] ? 1 : 0;
    return true;
  }
  if (++closing_ < kClosingTag.size()) return true;
  const bool starts_line = after_newline_;
  if (!tool_->takes_any_key) place_ = Place::key;
  closing_ = 0;
  after_newline_ = false;
  return starts_line;
}

}  // namespace weir

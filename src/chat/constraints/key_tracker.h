// Lets a call's parameters come in any order, each at most once, and the required ones without fail.
//
// A grammar would need a rule for each subset of the keys. So the call's grammar allows any of its keys at any time,
// and this tracker vetoes tokens beside it. It reads only bytes that the grammar allows, and is cheap to copy.
#pragma once

#include <bitset>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "chat/dialects/dialect.h"

namespace weir {

inline constexpr size_t kMostTrackedKeys = 256;

// All that a call's grammar spells out between values.
struct CallOutline {
  struct Tool {
    std::string head;               // up to the first key
    std::vector<std::string> keys;  // each up to its value
    std::bitset<kMostTrackedKeys> required;
    bool takes_any_key = false;
  };

  CallSyntax::Arguments arguments;
  std::vector<Tool> tools;
  std::string ending;  // in place of a key
};

class KeyTracker {
 public:
  // The outline must outlive it.
  explicit KeyTracker(const CallOutline& outline) : outline_(&outline) {}

  // Returns false if the bytes break the rules, and is then of no further use.
  bool push(std::string_view bytes);

  // If so, only a token with one of , } > can break the rules.
  bool is_past_key() const { return place_ == Place::value || place_ == Place::untracked; }

 private:
  enum class Place { head, key, value, untracked };

  bool continues(const std::string& literal, char byte);
  bool push_head(char byte);
  bool push_key(char byte);
  bool push_bare_value(char byte);
  bool push_tagged_value(char byte);
  bool has_required_keys() const { return (tool_->required & ~written_).none(); }

  const CallOutline* outline_;
  const CallOutline::Tool* tool_ = nullptr;
  Place place_ = Place::head;
  std::bitset<kMostTrackedKeys> written_;
  std::string_view matched_;  // the start of a head, a key or the ending

  int depth_ = 0;  // these two for bare keys
  bool in_string_ = false;
  size_t closing_ = 0;  // for tags: the bytes of a closing tag that have come, and whether it starts a line
  bool after_newline_ = false;
};

}  // namespace weir

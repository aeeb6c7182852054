// A JSON schema's `pattern` may match anywhere in a string, whereas a grammar matches the whole of it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace weir {

inline constexpr size_t kMostPatternLength = 2048;

struct WholePattern {
  std::string regex;  // without anchors
  size_t length = 0;  // in characters and classes, with counted repetitions written out
};

// Throws RequestError for what a grammar cannot match, such as a look-ahead, and beyond kMostPatternLength.
WholePattern whole_pattern(std::string_view pattern);

// The pattern of a `format`, or nothing for one that is only an annotation.
std::string_view format_pattern(std::string_view format);

}  // namespace weir

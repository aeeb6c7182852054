// Python's string algorithms. Every byte of a result keeps its origin.
#pragma once

#include <string_view>

#include "jinja/unicode.h"
#include "jinja/value.h"

namespace weir::jinja {

// The offset of the first match at or after `from`, or of the last one; npos if there is none.
size_t search(std::string_view text, std::string_view pattern, size_t from = 0);
size_t search_back(std::string_view text, std::string_view pattern);

enum class Side { left, right, both };

// `characters` is a string, or none for whitespace.
Text strip(const Text& text, const Value& characters, Side side);

// `separator` is a string, or none for runs of whitespace. A negative limit is no limit.
Values split(const Text& text, const Value& separator, Integer limit);
Values split_back(const Text& text, const Value& separator, Integer limit);
Values split_lines(const Text& text, bool keep_ends);
Text replace(const Text& text, std::string_view pattern, const Text& replacement, Integer limit);

// Prints the items with a separator between them.
Text join(const Values& items, const Text& separator);

Text change_case(const Text& text, Case target);
// Puts each character in lower case if `continues_word` holds for the one before it, and in case `initial` otherwise.
Text capitalise_words(const Text& text, Case initial, bool (*continues_word)(char32_t));
Text capitalise(const Text& text);

// Markup stays as it is.
Text escape_html(const Value& value);

}  // namespace weir::jinja

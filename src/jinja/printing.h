// Python's str() and repr().
#pragma once

#include <functional>
#include <string>

#include "jinja/value.h"

namespace weir::jinja {

// Both throw for values that Python would print with an address, such as functions and generators.
void print(const Value& value, Text& output);
void represent(const Value& value, Text& output);

Text to_text(const Value& value);

// Copies `text`, replacing each character for which `escape` returns anything. An escape has its character's origin.
void append_escaped(const Text& text, Text& output, const std::function<std::string(char32_t)>& escape);

}  // namespace weir::jinja

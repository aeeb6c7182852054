// Python's two format languages, for plain fields and for numbers with a width or precision.
#pragma once

#include "jinja/value.h"

namespace weir::jinja {

// `pattern % operand`, where the operand is a tuple, a dict of named fields, or a single value.
Text format_with_percent(const Text& pattern, const Value& operand);

// `pattern.format(*positional, **named)`
Text format_with_braces(const Text& pattern, const Values& positional, const Dict& named);

}  // namespace weir::jinja

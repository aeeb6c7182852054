// Python's operators. Each throws TemplateError where Python raises.
#pragma once

#include "jinja/value.h"

namespace weir::jinja {

using Operator = Value (*)(const Value&, const Value&);
using Comparison = bool (*)(const Value&, const Value&);

bool equal(const Value& left, const Value& right);
bool unequal(const Value& left, const Value& right);
bool less(const Value& left, const Value& right);
bool less_or_equal(const Value& left, const Value& right);
bool greater(const Value& left, const Value& right);
bool greater_or_equal(const Value& left, const Value& right);
bool inside(const Value& item, const Value& container);
bool outside(const Value& item, const Value& container);

Value add(const Value& left, const Value& right);
Value subtract(const Value& left, const Value& right);
Value multiply(const Value& left, const Value& right);
Value divide(const Value& left, const Value& right);
Value floor_divide(const Value& left, const Value& right);
Value modulo(const Value& left, const Value& right);
Value power(const Value& left, const Value& right);
Value concatenate(const Value& left, const Value& right);  // ~
Value negate(const Value& value);

// Throws unless the value may be a dict's key.
void require_hashable(const Value& key);

}  // namespace weir::jinja

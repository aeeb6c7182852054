// The filters, tests, methods and functions that templates can name.
#pragma once

#include <deque>
#include <optional>
#include <string_view>

#include "jinja/arguments.h"
#include "jinja/value.h"

namespace weir::jinja {

using Builtin = Value (*)(const Value& self, Arguments& arguments);

struct NamedBuiltin {
  std::string_view name;
  Builtin function;
};

template <size_t kCount>
Builtin find_builtin(const NamedBuiltin (&table)[kCount], std::string_view name) {
  for (const NamedBuiltin& entry : table) {
    if (entry.name == name) return entry.function;
  }
  return nullptr;
}

// Null for a name that is not supported.
Builtin find_filter(std::string_view name);
Builtin find_sequence_filter(std::string_view name);
Builtin find_test(std::string_view name);

// Both throw for a name that is not supported.
Value apply_filter(std::string_view name, const Value& value, Arguments arguments);
bool apply_test(std::string_view name, const Value& value, Arguments arguments);

// The method `name`, bound to `self`, if Python's type has one.
std::optional<Value> find_method(const Value& self, const Value& name);

// Namespaces can refer to one another, so all live until the rendering ends.
using Namespaces = std::deque<Dict, Metered<Dict>>;

std::optional<Value> find_global(std::string_view name, Namespaces& namespaces);

}  // namespace weir::jinja

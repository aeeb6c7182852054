// The arguments of a call. The callee takes its parameters in order, and whatever it leaves is an error.
#pragma once

#include <optional>
#include <string_view>

#include "jinja/value.h"

namespace weir::jinja {

class Arguments {
 public:
  Arguments() = default;
  Arguments(Values positional, Dict named) : positional_(std::move(positional)), named_(std::move(named)) {}

  // The next positional argument, or else the one called `name`.
  std::optional<Value> find(std::string_view name);
  Value take(std::string_view name);
  Value take(std::string_view name, const Value& fallback) { return find(name).value_or(fallback); }
  bool take_flag(std::string_view name) { return take(name, Value::none()).truthy(); }
  Integer take_integer(std::string_view name, Integer fallback) {
    return take(name, Value::integer(fallback)).as_integer();
  }

  std::optional<Value> find_named(std::string_view name);
  bool has_positional() const { return taken_ < positional_.size(); }

  // All that are left.
  Values take_positional();
  Dict take_named() { return std::exchange(named_, {}); }
  Arguments take_rest() { return {take_positional(), take_named()}; }

  // Throws if any are left.
  void finish() const;

 private:
  Values positional_;
  Dict named_;
  size_t taken_ = 0;
};

}  // namespace weir::jinja

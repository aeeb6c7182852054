#include "jinja/arguments.h"

#include "jinja/error.h"

namespace weir::jinja {

std::optional<Value> Arguments::find(std::string_view name) {
  return has_positional() ? positional_[taken_++] : find_named(name);
}

Value Arguments::take(std::string_view name) {
  std::optional<Value> value = find(name);
  if (!value) throw TemplateError("the argument '{}' is missing", name);
  return std::move(*value);
}

std::optional<Value> Arguments::find_named(std::string_view name) {
  for (auto entry = named_.entries.begin(); entry != named_.entries.end(); ++entry) {
    spend_on_bytes(name.size());
    if (entry->first.as_view() != name) continue;
    Value value = std::move(entry->second);
    spend(named_.entries.size());
    named_.entries.erase(entry);
    return value;
  }
  return std::nullopt;
}

Values Arguments::take_positional() {
  Values rest;
  while (has_positional()) rest.push_back(positional_[taken_++]);
  return rest;
}

void Arguments::finish() const {
  if (has_positional()) throw TemplateError("too many arguments: expected at most {}", taken_);
  if (!named_.entries.empty()) throw TemplateError("unexpected argument '{}'", named_.entries[0].first.as_view());
}

}  // namespace weir::jinja

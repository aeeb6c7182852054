// The functions that every template can call.
#include <array>
#include <ctime>
#include <string>

#include "jinja/access.h"
#include "jinja/builtins.h"
#include "jinja/error.h"
#include "jinja/operators.h"
#include "jinja/printing.h"

namespace weir::jinja {
namespace {

Value global_range(Arguments& arguments) {
  Value start = Value::integer(0);
  Value stop = arguments.take("stop");
  if (arguments.has_positional()) start = std::exchange(stop, arguments.take("stop"));
  const Value step = Value::integer(arguments.take_integer("step", 1));
  if (!step.truthy()) throw TemplateError("range's step cannot be zero");
  const Integer count = -floor_divide(subtract(start, stop), step).as_integer();
  if (count > kMaxRange) throw TemplateError("a range is longer than the limit of {}", kMaxRange);
  Values items;
  items.reserve(count > 0 ? static_cast<size_t>(count) : 0);
  Integer next = start.as_integer();
  for (Integer i = 0; i < count; ++i) {
    if (i > 0) next += step.as_integer();
    items.push_back(Value::integer(next));
  }
  return Value::list(std::move(items), Flavour::range);
}

// Takes what Python's dict() does: a dict or a list of pairs, then keywords.
Dict collect_entries(Arguments& arguments) {
  Dict dict;
  if (arguments.has_positional()) {
    const Value source = arguments.take("source");
    source.require_defined();
    if (source.is(Kind::dict)) {
      dict = source.as_dict();
    } else {
      for (const Value& item : Items(source)) {
        const Items pair(item);
        if (pair.values().size() != 2) throw TemplateError("a dict is made of pairs");
        dict.set(pair.values()[0], pair.values()[1]);
      }
    }
  }
  for (const auto& [key, value] : arguments.take_named().entries) dict.set(key, value);
  return dict;
}

Value global_dict(Arguments& arguments) { return Value::dict(collect_entries(arguments)); }

Value global_joiner(Arguments& arguments) {
  const Value separator = arguments.take("sep", Value::string(", "));
  return Value::function([separator, used = false](
                             Arguments&) mutable { return std::exchange(used, true) ? separator : Value::string(""); },
                         separator);
}

Value global_raise_exception(Arguments& arguments) {
  throw TemplateError("{}", to_text(arguments.take("message")).view());
}

Value global_strftime_now(Arguments& arguments) {
  const Value format = arguments.take("format");
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  std::array<char, 1024> buffer{};
  spend(buffer.size() + format.as_text().size());
  const size_t size = std::strftime(buffer.data(), buffer.size(), std::string(format.as_view()).c_str(), &local);
  if (size == 0 && format.truthy())
    throw TemplateError("a date is longer than the limit of {} bytes", buffer.size() - 1);
  const Origin origin = format.as_text().caller_spans().empty() ? Origin::own : Origin::caller;
  return Value::string(Text({buffer.data(), size}, origin));
}

}  // namespace

std::optional<Value> find_global(std::string_view name, Namespaces& namespaces) {
  if (name == "range") return Value::function(global_range);
  if (name == "dict") return Value::function(global_dict);
  if (name == "joiner") return Value::function(global_joiner);
  if (name == "raise_exception") return Value::function(global_raise_exception);
  if (name == "strftime_now") return Value::function(global_strftime_now);
  if (name != "namespace") return std::nullopt;
  return Value::function([&namespaces](Arguments& arguments) {
    return Value::name_space(namespaces.emplace_back(collect_entries(arguments)));
  });
}

}  // namespace weir::jinja

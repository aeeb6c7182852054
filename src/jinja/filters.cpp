// The filters that work on one string or number.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "jinja/access.h"
#include "jinja/builtins.h"
#include "jinja/error.h"
#include "jinja/formatting.h"
#include "jinja/json.h"
#include "jinja/operators.h"
#include "jinja/printing.h"
#include "jinja/strings.h"

namespace weir::jinja {
namespace {

Value string_like(const Value& original, Text text) {
  return original.is_markup() ? Value::markup(std::move(text)) : Value::string(std::move(text));
}

// A string as it is, or a number of spaces.
Text indentation(const Value& width) {
  return (width.is(Kind::string) ? width : multiply(Value::string(" "), width)).as_text();
}

Value filter_default(const Value& value, Arguments& arguments) {
  const Value fallback = arguments.take("default_value", Value::string(""));
  const bool when_false = arguments.take_flag("boolean");
  return value.is(Kind::undefined) || (when_false && !value.truthy()) ? fallback : value;
}

Value filter_string(const Value& value, Arguments&) {
  return value.is(Kind::string) ? value : Value::string(to_text(value));
}

Value filter_safe(const Value& value, Arguments&) { return Value::markup(to_text(value)); }

Value filter_escape(const Value& value, Arguments&) { return Value::markup(escape_html(value)); }

Value filter_trim(const Value& value, Arguments& arguments) {
  return string_like(value, strip(to_text(value), arguments.take("chars", Value::none()), Side::both));
}

template <Case kTarget>
Value filter_case(const Value& value, Arguments&) {
  return string_like(value, change_case(to_text(value), kTarget));
}

Value filter_capitalize(const Value& value, Arguments&) { return string_like(value, capitalise(to_text(value))); }

Value filter_title(const Value& value, Arguments&) {
  return Value::string(capitalise_words(to_text(value), Case::upper, [](char32_t code) {
    return !is_space(code) && std::u32string_view(U"-({[<").find(code) == std::u32string_view::npos;
  }));
}

Value filter_replace(const Value& value, Arguments& arguments) {
  const Text pattern = to_text(arguments.take("old"));
  const Text replacement = to_text(arguments.take("new"));
  const Value count = arguments.take("count", Value::none());
  const Integer limit = count.is(Kind::none) ? -1 : count.as_integer();
  return Value::string(replace(to_text(value), pattern.view(), replacement, limit));
}

Value filter_indent(const Value& value, Arguments& arguments) {
  const Text margin = indentation(arguments.take("width", Value::integer(4)));
  const bool first = arguments.take_flag("first");
  const bool blank = arguments.take_flag("blank");
  Text text = value.as_text();
  text.append("\n");
  const Values lines = split_lines(text, false);
  Text result;
  for (const Value& line : lines) {
    const bool is_first = &line == lines.data();
    if (!is_first) result.append("\n");
    if (is_first ? first : blank || line.truthy()) result.append(margin);
    result.append(line.as_text());
  }
  return string_like(value, std::move(result));
}

Value filter_truncate(const Value& value, Arguments& arguments) {
  const Value length = arguments.take("length", Value::integer(255));
  const bool cut_words = arguments.take_flag("killwords");
  const Value ending = arguments.take("end", Value::string("..."));
  const Value leeway = arguments.take("leeway", Value::integer(5));
  const Value kept = subtract(length, Value::integer(length_of(ending)));
  if (kept.as_integer() < 0) throw TemplateError("truncate's length is shorter than its ending");
  if (Integer{length_of(value)} <= add(length, leeway).as_integer()) return value;
  const Value start = get_slice(value, Value::none(), kept, Value::none());
  return add(cut_words ? start : split_back(start.as_text(), Value::string(" "), 1)[0], ending);
}

Value filter_format(const Value& value, Arguments& arguments) {
  const Value operand = arguments.has_positional() ? Value::list(arguments.take_positional(), Flavour::tuple)
                                                   : Value::dict(arguments.take_named());
  return Value::string(format_with_percent(to_text(value), operand));
}

Value filter_tojson(const Value& value, Arguments& arguments) {
  JsonStyle style;
  style.ensure_ascii = arguments.take_flag("ensure_ascii");
  const Value indent = arguments.take("indent", Value::none());
  const Value separators = arguments.take("separators", Value::none());
  style.sort_keys = arguments.take_flag("sort_keys");
  if (!indent.is(Kind::none)) style.indent = indentation(indent);
  if (separators.is(Kind::none)) {
    style.item_separator = Text(style.indent ? "," : ", ");
    style.key_separator = Text(": ");
  } else {
    const Items pair(separators);
    if (pair.values().size() != 2) throw TemplateError("tojson takes two separators");
    style.item_separator = pair.values()[0].as_text();
    style.key_separator = pair.values()[1].as_text();
  }
  return Value::string(to_json(value, style));
}

Text without_spacing(const Text& number) { return replace(strip(number, Value::none(), Side::both), "_", Text(), -1); }

std::optional<double> parse_real(const Text& text) {
  const Text digits = without_spacing(text);
  const std::string_view view = digits.view().substr(digits.view().starts_with('+') ? 1 : 0);
  double number = 0;
  const auto [end, error] = std::from_chars(view.begin(), view.end(), number);
  return error == std::errc() && end == view.end() ? std::optional(number) : std::nullopt;
}

// Digit by digit, because from_chars stops at 64 bits.
std::optional<Integer> parse_integer(const Text& text, int base) {
  const Text digits = without_spacing(text);
  std::string_view view = digits.view();
  const int sign = view.starts_with('-') ? -1 : 1;
  if (sign < 0 || view.starts_with('+')) view.remove_prefix(1);
  if (view.empty()) return std::nullopt;
  Integer number = 0;
  bool too_wide = false;
  for (const char& character : view) {
    int digit = 0;
    if (std::from_chars(&character, &character + 1, digit, base).ec != std::errc()) return std::nullopt;
    too_wide |= __builtin_mul_overflow(number, base, &number) || __builtin_add_overflow(number, digit, &number);
  }
  if (too_wide) throw TemplateError("integers wider than 128 bits are not supported");
  return sign * number;
}

std::optional<double> to_real(const Value& value) {
  value.require_defined();
  if (value.is_number()) return value.as_real();
  return value.is(Kind::string) ? parse_real(value.as_text()) : std::nullopt;
}

Value filter_float(const Value& value, Arguments& arguments) {
  const Value fallback = arguments.take("default", Value::real(0));
  const std::optional<double> number = to_real(value);
  return number ? Value::real(*number) : fallback;
}

Value filter_int(const Value& value, Arguments& arguments) {
  Value fallback = arguments.take("default", Value::integer(0));
  const auto base = static_cast<int>(std::clamp<Integer>(arguments.take_integer("base", 10), 2, 36));
  if (value.is_whole()) return Value::integer(value.as_integer());
  if (value.is(Kind::string)) {
    if (const auto whole = parse_integer(value.as_text(), base)) return Value::integer(*whole);
  }
  const std::optional<double> number = to_real(value);
  if (!number || !std::isfinite(*number)) return fallback;
  if (std::abs(*number) >= 1e38) throw TemplateError("integers wider than 128 bits are not supported");
  return Value::integer(static_cast<Integer>(*number));
}

Value filter_abs(const Value& value, Arguments&) {
  if (!value.is_whole()) return Value::real(std::abs(value.as_real()));
  return Value::integer(std::max(value.as_integer(), -value.as_integer()));
}

Value filter_round(const Value& value, Arguments& arguments) {
  const Integer precision = arguments.take_integer("precision", 0);
  const Value method = arguments.take("method", Value::string("common"));
  if (precision < 0 || precision > 22) throw TemplateError("rounding to {} digits is not supported", precision);
  if (method.as_view() == "common") {
    if (value.is_whole()) return Value::integer(value.as_integer());
    // Python rounds the exact decimal value, as printing does.
    const Text digits(fmt::format("{:.{}f}", value.as_real(), static_cast<int>(precision)));
    return Value::real(parse_real(digits).value_or(value.as_real()));
  }
  const double scale = std::pow(10.0, static_cast<double>(precision));
  // Python passes through an integer here, which has no negative zero.
  if (method.as_view() == "ceil") return Value::real((std::ceil(value.as_real() * scale) + 0.0) / scale);
  if (method.as_view() == "floor") return Value::real((std::floor(value.as_real() * scale) + 0.0) / scale);
  throw TemplateError("round's method must be common, ceil or floor");
}

constexpr NamedBuiltin kFilters[] = {
    {"abs", filter_abs},
    {"capitalize", filter_capitalize},
    {"d", filter_default},
    {"default", filter_default},
    {"e", filter_escape},
    {"escape", filter_escape},
    {"float", filter_float},
    {"format", filter_format},
    {"indent", filter_indent},
    {"int", filter_int},
    {"lower", filter_case<Case::lower>},
    {"replace", filter_replace},
    {"round", filter_round},
    {"safe", filter_safe},
    {"string", filter_string},
    {"title", filter_title},
    {"tojson", filter_tojson},
    {"trim", filter_trim},
    {"truncate", filter_truncate},
    {"upper", filter_case<Case::upper>},
};

}  // namespace

Builtin find_filter(std::string_view name) {
  const Builtin filter = find_builtin(kFilters, name);
  return filter ? filter : find_sequence_filter(name);
}

Value apply_filter(std::string_view name, const Value& value, Arguments arguments) {
  const Builtin filter = find_filter(name);
  if (!filter) throw TemplateError("the filter '{}' is not supported", name);
  spend(4);
  Value result = filter(value, arguments);
  arguments.finish();
  return result;
}

}  // namespace weir::jinja

#include "jinja/printing.h"

#include <fmt/format.h>

#include "jinja/error.h"
#include "jinja/unicode.h"

namespace weir::jinja {
namespace {

// fmt finds the same shortest digits as Python, and changes to an exponent at the same sizes.
std::string represent_real(double value) {
  std::string digits = fmt::format("{}", value);
  if (digits == "-nan") return "nan";
  return digits.find_first_not_of("-0123456789") == std::string::npos ? digits + ".0" : digits;
}

void represent_text(const Text& text, Text& output) {
  const auto has = [&](char byte) { return text.view().find(byte) != std::string_view::npos; };
  const std::string_view quote = has('\'') && !has('"') ? "\"" : "'";
  output.append(quote);
  append_escaped(text, output, [&](char32_t code) -> std::string {
    const auto number = static_cast<uint32_t>(code);
    if (code == '\\' || code == static_cast<char32_t>(quote[0])) return {'\\', static_cast<char>(code)};
    if (code == '\n') return "\\n";
    if (code == '\r') return "\\r";
    if (code == '\t') return "\\t";
    if (is_printable(code)) return {};
    if (code <= 0xFF) return fmt::format("\\x{:02x}", number);
    return code <= 0xFFFF ? fmt::format("\\u{:04x}", number) : fmt::format("\\U{:08x}", number);
  });
  output.append(quote);
}

void represent_items(const Values& items, std::string_view open, std::string_view close, Text& output) {
  output.append(open);
  for (const Value& item : items) {
    if (&item != items.data()) output.append(", ");
    represent(item, output);
  }
  output.append(close);
}

void represent_dict(const Dict& dict, Text& output) {
  output.append("{");
  for (const auto& entry : dict.entries) {
    if (&entry != dict.entries.data()) output.append(", ");
    represent(entry.first, output);
    output.append(": ");
    represent(entry.second, output);
  }
  output.append("}");
}

}  // namespace

void print(const Value& value, Text& output) {
  if (value.is(Kind::string)) {
    output.append(value.as_text());
  } else if (!value.is(Kind::undefined)) {
    represent(value, output);
  }
}

void represent(const Value& value, Text& output) {
  switch (value.kind()) {
    case Kind::undefined: return output.append("Undefined");
    case Kind::none: return output.append("None");
    case Kind::boolean: return output.append(value.truthy() ? "True" : "False");
    case Kind::integer: return output.append(fmt::format("{}", value.as_integer()));
    case Kind::real: return output.append(represent_real(value.as_real()));
    case Kind::string: return represent_text(value.as_text(), output);
    case Kind::dict: return represent_dict(value.as_dict(), output);
    default: break;
  }
  if (value.is(Flavour::list)) return represent_items(value.as_list().items, "[", "]", output);
  if (!value.is(Flavour::tuple)) throw TemplateError("printing a {} is not supported", value.type_name());
  represent_items(value.as_list().items, "(", value.as_list().items.size() == 1 ? ",)" : ")", output);
}

Text to_text(const Value& value) {
  Text text;
  print(value, text);
  return text;
}

void append_escaped(const Text& text, Text& output, const std::function<std::string(char32_t)>& escape) {
  size_t copied = 0;
  for (size_t offset = 0; offset < text.size();) {
    const Character character = character_at(text.view(), offset);
    if (const std::string escaped = escape(character.code); !escaped.empty()) {
      output.append(text, copied, offset);
      output.append(escaped, text.origin_at(offset));
      copied = offset + character.size;
    }
    offset += character.size;
  }
  output.append(text, copied, text.size());
}

}  // namespace weir::jinja

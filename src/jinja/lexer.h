// Cuts a template into lexemes. Whitespace control, comments and raw blocks end here.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir::jinja {

struct Lexeme {
  enum class Type { text, output_begin, output_end, tag_begin, tag_end, name, string, integer, real, symbol, end };

  Type type;
  std::string spelling;  // a string's without quotes and escapes, a number's without underscores
  int line;
};

// The last lexeme is `end`. Throws TemplateError.
std::vector<Lexeme> lex(std::string_view source);

}  // namespace weir::jinja

#include "jinja/cursor.h"

#include <algorithm>

#include "jinja/error.h"
#include "jinja/limits.h"

namespace weir::jinja {

Cursor::Level::Level(Cursor& cursor) : cursor_(cursor) {
  if (++cursor_.nesting_ > kMaxSyntaxNesting) {
    cursor_.fail(fmt::format("the template nests deeper than the limit of {}", kMaxSyntaxNesting));
  }
}

const Lexeme& Cursor::peek(size_t ahead) const { return lexemes_[std::min(position_ + ahead, lexemes_.size() - 1)]; }

bool Cursor::at(std::string_view word, size_t ahead) const {
  const Lexeme& lexeme = peek(ahead);
  return (lexeme.type == Type::name || lexeme.type == Type::symbol) && lexeme.spelling == word;
}

bool Cursor::accept(std::string_view word) {
  if (!at(word)) return false;
  ++position_;
  return true;
}

void Cursor::expect(std::string_view word) {
  if (!accept(word)) fail_expecting(fmt::format("'{}'", word));
}

const Lexeme& Cursor::expect(Type type, std::string_view description) {
  if (!at(type)) fail_expecting(description);
  return take();
}

void Cursor::fail(std::string_view message) const { throw TemplateError("line {}: {}", line(), message); }

void Cursor::fail_expecting(std::string_view description) const {
  if (at(Type::string)) fail(fmt::format("expected {}, found a string", description));
  fail(fmt::format("expected {}, found '{}'", description, peek().spelling));
}

}  // namespace weir::jinja

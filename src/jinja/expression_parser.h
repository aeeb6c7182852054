// Parses what stands inside tags, with jinja2's precedence. Everything throws TemplateError.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "jinja/cursor.h"
#include "jinja/syntax.h"

namespace weir::jinja {

class ExpressionParser {
 public:
  explicit ExpressionParser(Cursor& cursor);

  Expression expression();
  // Expressions separated by commas make a tuple. Without `conditionals`, an `if` is left to the statement.
  Expression expressions(bool conditionals = true);
  Expression variable();
  // A variable, or a tuple of targets.
  Expression target();
  Expression member_target();
  // Filters that apply to a block's text; `leading` has the first come without a bar.
  Expression block_filters(bool leading);

  Expression literal(Value value) const;
  Expression make(Expression::Form form, std::vector<Expression> operands) const;

  const std::vector<std::string>& names() const { return names_; }
  // How often the variable has been named so far.
  size_t mentions(Symbol symbol) const { return mentions_[symbol]; }

  // Errors for the filters and tests met so far that do not exist. As in jinja2, those under a condition are removed,
  // and fail only if they are reached.
  std::vector<std::string>& unknown() { return unknown_; }

 private:
  using Form = Expression::Form;

  template <typename... Operands>
  Expression combine(Form form, Operands... operands) const;
  void attach(Expression& parent, Expression operand) const;
  Symbol intern(const std::string& name);

  Expression disjunction();
  Expression conjunction();
  Expression negation();
  Expression comparison();
  Expression binary(int precedence);
  Expression filtered();
  Expression unary();
  Expression primary();
  Expression number();
  Expression collection(Form form, std::string_view closer);
  Expression postfix(Expression subject);
  Expression attribute(Expression subject);
  Expression subscript(Expression subject);
  Expression call(Expression subject);
  Expression filter(Expression subject);
  Expression test(Expression subject);
  void arguments(Expression& parent);

  Cursor& cursor_;
  std::unordered_map<std::string, Symbol> symbols_;
  std::vector<std::string> names_;
  std::vector<size_t> mentions_;
  std::vector<std::string> unknown_;
};

}  // namespace weir::jinja

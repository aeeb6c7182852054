#include "jinja/expression_parser.h"

#include <algorithm>
#include <charconv>

#include "jinja/builtins.h"
#include "jinja/error.h"

namespace weir::jinja {
namespace {

struct BinarySymbol {
  std::string_view spelling;
  int precedence;
  Operator operation;
};

constexpr int kPrecedences = 4;
constexpr BinarySymbol kBinarySymbols[] = {
    {"+", 0, add},    {"-", 0, subtract},      {"~", 1, concatenate}, {"*", 2, multiply},
    {"/", 2, divide}, {"//", 2, floor_divide}, {"%", 2, modulo},      {"**", 3, power},
};

constexpr std::pair<std::string_view, Comparison> kComparisonSymbols[] = {
    {"==", equal},  {"!=", unequal},          {"<", less},    {"<=", less_or_equal},
    {">", greater}, {">=", greater_or_equal}, {"in", inside},
};

Operator accept_operator(Cursor& cursor, int precedence) {
  for (const BinarySymbol& symbol : kBinarySymbols) {
    if (symbol.precedence == precedence && cursor.accept(symbol.spelling)) return symbol.operation;
  }
  return nullptr;
}

Comparison accept_comparison(Cursor& cursor) {
  for (const auto& [spelling, comparison] : kComparisonSymbols) {
    if (cursor.accept(spelling)) return comparison;
  }
  return cursor.at("in", 1) && cursor.accept("not") && cursor.accept("in") ? outside : nullptr;
}

}  // namespace

ExpressionParser::ExpressionParser(Cursor& cursor) : cursor_(cursor) {
  for (const char* name : {"loop", "caller", "varargs", "kwargs"}) intern(name);
}

Symbol ExpressionParser::intern(const std::string& name) {
  const auto [entry, is_new] = symbols_.emplace(name, names_.size());
  if (is_new) {
    names_.push_back(name);
    mentions_.push_back(0);
  }
  return entry->second;
}

Expression ExpressionParser::literal(Value value) const {
  return {.form = Form::literal, .line = cursor_.line(), .value = std::move(value)};
}

void ExpressionParser::attach(Expression& parent, Expression operand) const {
  parent.height = std::max(parent.height, operand.height + 1);
  if (parent.height > kMaxDepth) cursor_.fail(fmt::format("an expression is deeper than the limit of {}", kMaxDepth));
  parent.operands.push_back(std::move(operand));
}

Expression ExpressionParser::make(Form form, std::vector<Expression> operands) const {
  Expression result{.form = form, .line = cursor_.line()};
  for (Expression& operand : operands) attach(result, std::move(operand));
  return result;
}

template <typename... Operands>
Expression ExpressionParser::combine(Form form, Operands... operands) const {
  Expression result{.form = form, .line = cursor_.line()};
  (attach(result, std::move(operands)), ...);
  return result;
}

Expression ExpressionParser::expressions(bool conditionals) {
  Expression first = conditionals ? expression() : disjunction();
  if (!cursor_.at(",")) return first;
  Expression tuple = combine(Form::tuple, std::move(first));
  while (cursor_.accept(",") && !cursor_.at(")") && !cursor_.at(Lexeme::Type::tag_end) &&
         !cursor_.at(Lexeme::Type::output_end)) {
    attach(tuple, conditionals ? expression() : disjunction());
  }
  return tuple;
}

Expression ExpressionParser::expression() {
  const Cursor::Level level(cursor_);
  const size_t unknown_before = unknown_.size();
  Expression result = disjunction();
  while (cursor_.accept("if")) {
    Expression condition = disjunction();
    Expression otherwise = cursor_.accept("else") ? expression() : literal({});
    result = combine(Form::conditional, std::move(condition), std::move(result), std::move(otherwise));
    unknown_.resize(unknown_before);
  }
  return result;
}

Expression ExpressionParser::disjunction() {
  Expression result = conjunction();
  while (cursor_.accept("or")) result = combine(Form::logical_or, std::move(result), conjunction());
  return result;
}

Expression ExpressionParser::conjunction() {
  Expression result = negation();
  while (cursor_.accept("and")) result = combine(Form::logical_and, std::move(result), negation());
  return result;
}

Expression ExpressionParser::negation() {
  if (!cursor_.accept("not")) return comparison();
  const Cursor::Level level(cursor_);
  return combine(Form::logical_not, negation());
}

Expression ExpressionParser::comparison() {
  Expression first = binary(0);
  Comparison compare = accept_comparison(cursor_);
  if (!compare) return first;
  Expression result = combine(Form::comparison, std::move(first));
  for (; compare; compare = accept_comparison(cursor_)) {
    result.comparisons.push_back(compare);
    attach(result, binary(0));
  }
  return result;
}

Expression ExpressionParser::binary(int precedence) {
  if (precedence == kPrecedences) return filtered();
  Expression result = binary(precedence + 1);
  while (const Operator operation = accept_operator(cursor_, precedence)) {
    result = combine(Form::binary, std::move(result));
    result.operation = operation;
    attach(result, binary(precedence + 1));
  }
  return result;
}

Expression ExpressionParser::filtered() {
  Expression result = unary();
  while (true) {
    if (cursor_.accept("|")) {
      result = filter(std::move(result));
    } else if (cursor_.accept("is")) {
      result = test(std::move(result));
    } else if (cursor_.at("(")) {
      result = call(std::move(result));
    } else {
      return result;
    }
  }
}

Expression ExpressionParser::unary() {
  const bool positive = cursor_.accept("+");
  if (!positive && !cursor_.accept("-")) return postfix(primary());
  const Cursor::Level level(cursor_);
  Expression negative = combine(Form::negative, unary());
  return positive ? combine(Form::negative, std::move(negative)) : std::move(negative);
}

Expression ExpressionParser::primary() {
  if (cursor_.accept("true") || cursor_.accept("True")) return literal(Value::boolean(true));
  if (cursor_.accept("false") || cursor_.accept("False")) return literal(Value::boolean(false));
  if (cursor_.accept("none") || cursor_.accept("None")) return literal(Value::none());
  if (cursor_.at(Lexeme::Type::name)) return variable();
  if (cursor_.at(Lexeme::Type::integer) || cursor_.at(Lexeme::Type::real)) return number();
  if (cursor_.at(Lexeme::Type::string)) {
    std::string joined;
    while (cursor_.at(Lexeme::Type::string)) joined += cursor_.take().spelling;
    return literal(Value::string(joined));
  }
  if (cursor_.accept("[")) return collection(Form::list, "]");
  if (cursor_.accept("{")) return collection(Form::dict, "}");
  if (!cursor_.accept("(")) cursor_.fail_expecting("an expression");
  Expression inner = cursor_.at(")") ? combine(Form::tuple) : expressions();
  cursor_.expect(")");
  return inner;
}

Expression ExpressionParser::variable() {
  Expression result = combine(Form::variable);
  const std::string& name = cursor_.expect(Lexeme::Type::name, "a name").spelling;
  result.value = Value::string(name);
  result.symbol = intern(name);
  ++mentions_[result.symbol];
  return result;
}

Expression ExpressionParser::number() {
  const Lexeme& lexeme = cursor_.take();
  std::string_view digits = lexeme.spelling;
  int base = 10;
  if (const size_t prefix = digits.size() > 2 ? std::string_view("bBoOxX").find(digits[1]) : 6; prefix < 6) {
    base = prefix < 2 ? 2 : prefix < 4 ? 8 : 16;
    digits.remove_prefix(2);
  }
  uint64_t whole = 0;
  double real = 0;
  const bool is_real = lexeme.type == Lexeme::Type::real;
  const auto [end, error] = is_real ? std::from_chars(digits.begin(), digits.end(), real)
                                    : std::from_chars(digits.begin(), digits.end(), whole, base);
  if (error != std::errc() || end != digits.end()) {
    cursor_.fail(fmt::format("the number {} is not supported", lexeme.spelling));
  }
  return literal(is_real ? Value::real(real) : Value::integer(whole));
}

Expression ExpressionParser::collection(Form form, std::string_view closer) {
  Expression result = combine(form);
  while (!cursor_.at(closer)) {
    attach(result, expression());
    if (form == Form::dict) {
      cursor_.expect(":");
      attach(result, expression());
    }
    if (!cursor_.accept(",")) break;
  }
  cursor_.expect(closer);
  return result;
}

Expression ExpressionParser::postfix(Expression subject) {
  while (true) {
    if (cursor_.accept(".")) {
      subject = cursor_.at(Lexeme::Type::integer) ? combine(Form::item, std::move(subject), number())
                                                  : attribute(std::move(subject));
    } else if (cursor_.accept("[")) {
      subject = subscript(std::move(subject));
      cursor_.expect("]");
    } else if (cursor_.at("(")) {
      subject = call(std::move(subject));
    } else {
      return subject;
    }
  }
}

Expression ExpressionParser::attribute(Expression subject) {
  Expression result = combine(Form::attribute, std::move(subject));
  result.value = Value::string(cursor_.expect(Lexeme::Type::name, "an attribute").spelling);
  return result;
}

Expression ExpressionParser::subscript(Expression subject) {
  const auto bound = [&] { return cursor_.at(":") || cursor_.at("]") ? literal(Value::none()) : expression(); };
  Expression start = cursor_.at(":") ? literal(Value::none()) : expressions();
  if (!cursor_.accept(":")) return combine(Form::item, std::move(subject), std::move(start));
  Expression stop = bound();
  Expression step = cursor_.accept(":") ? bound() : literal(Value::none());
  return combine(Form::slice, std::move(subject), std::move(start), std::move(stop), std::move(step));
}

Expression ExpressionParser::call(Expression subject) {
  Expression result = combine(Form::call, std::move(subject));
  arguments(result);
  return result;
}

Expression ExpressionParser::filter(Expression subject) {
  Expression result = combine(Form::filter, std::move(subject));
  const std::string& name = cursor_.expect(Lexeme::Type::name, "a filter").spelling;
  if (!find_filter(name))
    unknown_.push_back(fmt::format("line {}: the filter '{}' is not supported", result.line, name));
  result.value = Value::string(name);
  if (cursor_.at("(")) arguments(result);
  return result;
}

Expression ExpressionParser::test(Expression subject) {
  const bool negated = cursor_.accept("not");
  Expression result = combine(Form::test, std::move(subject));
  const std::string& name = cursor_.expect(Lexeme::Type::name, "a test").spelling;
  if (!find_test(name)) unknown_.push_back(fmt::format("line {}: the test '{}' is not supported", result.line, name));
  result.value = Value::string(name);
  // One argument may come without parentheses: `x is divisibleby 3`.
  const bool at_name = cursor_.at(Lexeme::Type::name) && !cursor_.at("else") && !cursor_.at("or") && !cursor_.at("and");
  if (cursor_.at("(")) {
    arguments(result);
  } else if (at_name || cursor_.at(Lexeme::Type::string) || cursor_.at(Lexeme::Type::integer) ||
             cursor_.at(Lexeme::Type::real) || cursor_.at("[") || cursor_.at("{")) {
    attach(result, postfix(primary()));
  }
  return negated ? combine(Form::logical_not, std::move(result)) : std::move(result);
}

void ExpressionParser::arguments(Expression& parent) {
  cursor_.expect("(");
  while (!cursor_.at(")")) {
    if (cursor_.at("*") || cursor_.at("**")) cursor_.fail("unpacking arguments with * or ** is not supported");
    if (cursor_.at(Lexeme::Type::name) && cursor_.at("=", 1)) {
      parent.keywords.push_back(Value::string(cursor_.take().spelling));
      cursor_.expect("=");
    } else if (!parent.keywords.empty()) {
      cursor_.fail("a positional argument follows a named one");
    }
    attach(parent, expression());
    if (!cursor_.accept(",")) break;
  }
  cursor_.expect(")");
}

Expression ExpressionParser::target() {
  const Cursor::Level level(cursor_);
  const auto single = [&] {
    if (!cursor_.accept("(")) return variable();
    Expression inner = target();
    cursor_.expect(")");
    return inner;
  };
  Expression first = single();
  if (!cursor_.at(",")) return first;
  Expression tuple = combine(Form::tuple, std::move(first));
  while (cursor_.accept(",") && !cursor_.at(")")) attach(tuple, single());
  return tuple;
}

Expression ExpressionParser::member_target() {
  Expression name_space = variable();
  cursor_.expect(".");
  return attribute(std::move(name_space));
}

Expression ExpressionParser::block_filters(bool leading) {
  Expression result = combine(Form::block_text);
  if (leading) result = filter(std::move(result));
  while (cursor_.accept("|")) result = filter(std::move(result));
  return result;
}

}  // namespace weir::jinja

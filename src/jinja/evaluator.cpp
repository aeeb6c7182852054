// The interpreter's expressions. An operation sets the line again after its operands, which may have called a macro.
#include "jinja/access.h"
#include "jinja/error.h"
#include "jinja/interpreter.h"

namespace weir::jinja {

Value Interpreter::evaluate(const Expression& expression, Scope& scope) {
  using Form = Expression::Form;
  const Step step(*this, expression.line);
  switch (expression.form) {
    case Form::literal: return expression.value;
    case Form::block_text: return block_text_;
    case Form::variable: {
      const Value* value = scope.find(expression.symbol);
      return value ? *value : Value::undefined(expression.value);
    }
    case Form::list:
    case Form::tuple:
    case Form::dict: return evaluate_collection(expression, scope);
    case Form::attribute:
    case Form::item:
    case Form::binary:
    case Form::negative: return evaluate_operation(expression, scope);
    case Form::slice: return evaluate_slice(expression, scope);
    case Form::call: return evaluate_call(expression, scope, {});
    case Form::filter:
    case Form::test: return evaluate_builtin(expression, scope);
    case Form::comparison: return evaluate_comparison(expression, scope);
    case Form::logical_not:
    case Form::logical_and:
    case Form::logical_or:
    case Form::conditional: break;
  }
  return evaluate_logic(expression, scope);
}

Value Interpreter::evaluate_collection(const Expression& expression, Scope& scope) {
  Values items;
  items.reserve(expression.operands.size());
  for (const Expression& operand : expression.operands) items.push_back(evaluate(operand, scope));
  if (expression.form != Expression::Form::dict) {
    return Value::list(std::move(items), expression.form == Expression::Form::list ? Flavour::list : Flavour::tuple);
  }
  Dict dict;
  for (size_t i = 0; i < items.size(); i += 2) dict.set(items[i], items[i + 1]);
  return Value::dict(std::move(dict));
}

Value Interpreter::evaluate_operation(const Expression& expression, Scope& scope) {
  const Value first = evaluate(expression.operands[0], scope);
  const Value second = expression.operands.size() > 1 ? evaluate(expression.operands[1], scope) : Value();
  line_ = expression.line;
  switch (expression.form) {
    case Expression::Form::attribute: return get_attribute(first, expression.value);
    case Expression::Form::item: return get_item(first, second);
    case Expression::Form::negative: return negate(first);
    default: return expression.operation(first, second);
  }
}

Value Interpreter::evaluate_slice(const Expression& expression, Scope& scope) {
  Values parts;
  for (const Expression& operand : expression.operands) parts.push_back(evaluate(operand, scope));
  line_ = expression.line;
  return get_slice(parts[0], parts[1], parts[2], parts[3]);
}

Value Interpreter::evaluate_comparison(const Expression& expression, Scope& scope) {
  Value left = evaluate(expression.operands[0], scope);
  for (size_t i = 0; i < expression.comparisons.size(); ++i) {
    Value right = evaluate(expression.operands[i + 1], scope);
    line_ = expression.line;
    if (!expression.comparisons[i](left, right)) return Value::boolean(false);
    left = std::move(right);
  }
  return Value::boolean(true);
}

Value Interpreter::evaluate_logic(const Expression& expression, Scope& scope) {
  using Form = Expression::Form;
  Value first = evaluate(expression.operands[0], scope);
  if (expression.form == Form::logical_not) return Value::boolean(!first.truthy());
  if (expression.form == Form::conditional) return evaluate(expression.operands[first.truthy() ? 1 : 2], scope);
  if (first.truthy() == (expression.form == Form::logical_or)) return first;
  return evaluate(expression.operands[1], scope);
}

Value Interpreter::evaluate_builtin(const Expression& expression, Scope& scope) {
  const Value subject = evaluate(expression.operands[0], scope);
  Arguments arguments = evaluate_arguments(expression, scope, {});
  const std::string_view name = expression.value.as_view();
  if (expression.form == Expression::Form::filter) return apply_filter(name, subject, std::move(arguments));
  return Value::boolean(apply_test(name, subject, std::move(arguments)));
}

Value Interpreter::evaluate_call(const Expression& expression, Scope& scope, Dict named) {
  const Value function = evaluate_callee(expression.operands[0], scope);
  Arguments arguments = evaluate_arguments(expression, scope, std::move(named));
  Value result = function.as_function()(arguments);
  arguments.finish();
  return result;
}

Value Interpreter::evaluate_callee(const Expression& expression, Scope& scope) {
  if (expression.form != Expression::Form::attribute) return evaluate(expression, scope);
  const Value object = evaluate(expression.operands[0], scope);
  line_ = expression.line;
  Value method = get_attribute(object, expression.value);
  if (method.is(Kind::undefined)) {
    throw TemplateError("the method '{}' of {} is not supported", expression.value.as_view(), object.type_name());
  }
  return method;
}

Arguments Interpreter::evaluate_arguments(const Expression& expression, Scope& scope, Dict named) {
  const size_t first_named = expression.operands.size() - expression.keywords.size();
  Values positional;
  for (size_t i = 1; i < first_named; ++i) positional.push_back(evaluate(expression.operands[i], scope));
  for (size_t i = 0; i < expression.keywords.size(); ++i) {
    named.set(expression.keywords[i], evaluate(expression.operands[first_named + i], scope));
  }
  line_ = expression.line;
  return {std::move(positional), std::move(named)};
}

}  // namespace weir::jinja

// The tests of `value is name`.
#include "jinja/access.h"
#include "jinja/builtins.h"
#include "jinja/error.h"
#include "jinja/operators.h"
#include "jinja/printing.h"

namespace weir::jinja {
namespace {

template <Kind... kKinds>
Value test_kind(const Value& value, Arguments&) {
  return Value::boolean((value.is(kKinds) || ...));
}

template <Comparison kCompare>
Value test_comparison(const Value& value, Arguments& arguments) {
  return Value::boolean(kCompare(value, arguments.take("other")));
}

template <bool kExpected>
Value test_boolean(const Value& value, Arguments&) {
  return Value::boolean(value.is(Kind::boolean) && value.truthy() == kExpected);
}

template <int kRemainder>
Value test_parity(const Value& value, Arguments&) {
  return Value::boolean(equal(modulo(value, Value::integer(2)), Value::integer(kRemainder)));
}

Value test_divisible(const Value& value, Arguments& arguments) {
  return Value::boolean(equal(modulo(value, arguments.take("num")), Value::integer(0)));
}

Value test_defined(const Value& value, Arguments&) { return Value::boolean(!value.is(Kind::undefined)); }

Value test_sequence(const Value& value, Arguments&) {
  return Value::boolean(has_length(value) && !value.is(Flavour::view));
}

Value test_case(const Value& value, std::string_view method) {
  Arguments none;
  return get_attribute(Value::string(to_text(value)), Value::string(method)).as_function()(none);
}

bool identical(const Value& left, const Value& right) { return left.is_same_object(right) && equal(left, right); }

constexpr NamedBuiltin kTests[] = {
    {"defined", test_defined},
    {"undefined", test_kind<Kind::undefined>},
    {"none", test_kind<Kind::none>},
    {"boolean", test_kind<Kind::boolean>},
    {"integer", test_kind<Kind::integer>},
    {"float", test_kind<Kind::real>},
    {"number", test_kind<Kind::boolean, Kind::integer, Kind::real>},
    {"string", test_kind<Kind::string>},
    {"mapping", test_kind<Kind::dict>},
    {"iterable", test_kind<Kind::undefined, Kind::string, Kind::list, Kind::dict, Kind::loop>},
    {"callable", test_kind<Kind::undefined, Kind::function, Kind::loop>},
    {"sequence", test_sequence},
    {"true", test_boolean<true>},
    {"false", test_boolean<false>},
    {"even", test_parity<0>},
    {"odd", test_parity<1>},
    {"divisibleby", test_divisible},
    {"lower", [](const Value& value, Arguments&) { return test_case(value, "islower"); }},
    {"upper", [](const Value& value, Arguments&) { return test_case(value, "isupper"); }},
    {"escaped", [](const Value& value, Arguments&) { return Value::boolean(value.is_markup()); }},
    {"sameas", test_comparison<identical>},
    {"in", test_comparison<inside>},
    {"==", test_comparison<equal>},
    {"eq", test_comparison<equal>},
    {"equalto", test_comparison<equal>},
    {"!=", test_comparison<unequal>},
    {"ne", test_comparison<unequal>},
    {"<", test_comparison<less>},
    {"lt", test_comparison<less>},
    {"lessthan", test_comparison<less>},
    {"<=", test_comparison<less_or_equal>},
    {"le", test_comparison<less_or_equal>},
    {">", test_comparison<greater>},
    {"gt", test_comparison<greater>},
    {"greaterthan", test_comparison<greater>},
    {">=", test_comparison<greater_or_equal>},
    {"ge", test_comparison<greater_or_equal>},
};

}  // namespace

Builtin find_test(std::string_view name) { return find_builtin(kTests, name); }

bool apply_test(std::string_view name, const Value& value, Arguments arguments) {
  const Builtin test = find_test(name);
  if (!test) throw TemplateError("the test '{}' is not supported", name);
  spend(4);
  const bool result = test(value, arguments).truthy();
  arguments.finish();
  return result;
}

}  // namespace weir::jinja

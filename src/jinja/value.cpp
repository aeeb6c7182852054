#include "jinja/value.h"

#include <algorithm>

#include "jinja/error.h"
#include "jinja/loop.h"
#include "jinja/operators.h"

namespace weir::jinja {
namespace {

template <typename T>
std::shared_ptr<void> share(T object) {
  return std::allocate_shared<T>(Metered<T>(), std::move(object));
}

}  // namespace

Value::Value(Kind kind, std::shared_ptr<void> object, int nesting)
    : object_(std::move(object)), nesting_(nesting), kind_(kind) {
  if (nesting > kMaxValueNesting) throw TemplateError("values nest deeper than the limit of {}", kMaxValueNesting);
}

Value Value::undefined(const Value& name) {
  return {Kind::undefined, name.is(Kind::string) ? name.object_ : nullptr, 0};
}

Value Value::real(double value) {
  Value result(Kind::real);
  result.real_ = value;
  return result;
}

Value Value::string(Text text) { return {Kind::string, share(std::move(text)), 0}; }

Value Value::markup(Text text) {
  Value result = string(std::move(text));
  result.markup_ = true;
  return result;
}

Value Value::list(Values items, Flavour flavour) {
  int nesting = 0;
  for (const Value& item : items) nesting = std::max(nesting, item.nesting_);
  return {Kind::list, share(List{std::move(items), flavour}), nesting + 1};
}

Value Value::dict(Dict entries) {
  int nesting = 0;
  for (const auto& [key, value] : entries.entries) nesting = std::max({nesting, key.nesting_, value.nesting_});
  return {Kind::dict, share(std::move(entries)), nesting + 1};
}

Value Value::name_space(Dict& attributes) {
  return {Kind::name_space, std::shared_ptr<void>(std::shared_ptr<void>(), &attributes), 0};
}

Value Value::loop(std::shared_ptr<Loop> loop) {
  const int nesting = loop->source().nesting_ + 1;
  return {Kind::loop, std::move(loop), nesting};
}

Value Value::function(Function function, const Value& captured) {
  return {Kind::function, share(std::move(function)), captured.nesting_ + 1};
}

bool Value::is(Flavour flavour) const { return is(Kind::list) && as_list().flavour == flavour; }

bool Value::truthy() const {
  switch (kind_) {
    case Kind::undefined:
    case Kind::none: return false;
    case Kind::boolean:
    case Kind::integer: return integer_ != 0;
    case Kind::real: return real_ != 0;
    case Kind::string: return !as_text().empty();
    case Kind::list: return is(Flavour::generator) || !as_list().items.empty();
    case Kind::dict: return !as_dict().entries.empty();
    default: return true;
  }
}

std::string_view Value::type_name() const {
  constexpr std::string_view kKinds[] = {"undefined", "none", "bool",      "int",  "float",   "str",
                                         "list",      "dict", "namespace", "loop", "function"};
  constexpr std::string_view kFlavours[] = {"list", "tuple", "range", "dict view", "generator"};
  return is(Kind::list) ? kFlavours[static_cast<int>(as_list().flavour)] : kKinds[static_cast<int>(kind_)];
}

template <typename T>
T& Value::object(Kind kind, std::string_view expected) const {
  if (kind_ != kind) reject(expected);
  return *static_cast<T*>(object_.get());
}

Integer Value::as_integer() const {
  if (!is_whole()) reject("an integer");
  return integer_;
}

double Value::as_real() const {
  if (!is_number()) reject("a number");
  return is(Kind::real) ? real_ : static_cast<double>(integer_);
}

const Text& Value::as_text() const { return object<Text>(Kind::string, "a string"); }
const List& Value::as_list() const { return object<List>(Kind::list, "a list"); }
const Dict& Value::as_dict() const { return object<Dict>(Kind::dict, "a dict"); }
Dict& Value::as_name_space() const { return object<Dict>(Kind::name_space, "a namespace"); }
Loop& Value::as_loop() const { return object<Loop>(Kind::loop, "a loop"); }
const Function& Value::as_function() const { return object<Function>(Kind::function, "a function"); }

void Value::require_defined() const {
  if (!is(Kind::undefined)) return;
  if (!object_) throw TemplateError("a value is undefined");
  throw TemplateError("'{}' is undefined", static_cast<const Text*>(object_.get())->view());
}

void Value::reject(std::string_view expected) const {
  require_defined();
  throw TemplateError("expected {}, found {}", expected, type_name());
}

const Value* Dict::find(const Value& key) const {
  for (const auto& entry : entries) {
    if (equal(entry.first, key)) return &entry.second;
  }
  return nullptr;
}

void Dict::set(const Value& key, Value value) {
  require_hashable(key);
  for (auto& entry : entries) {
    if (!equal(entry.first, key)) continue;
    entry.second = std::move(value);
    return;
  }
  entries.emplace_back(key, std::move(value));
}

}  // namespace weir::jinja

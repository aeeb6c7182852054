#include "jinja/loop.h"

#include "jinja/arguments.h"
#include "jinja/error.h"

namespace weir::jinja {

const Value* Loop::at(size_t index) {
  const Values& items = source_.as_list().items;
  if (!condition_) return index < items.size() ? &items[index] : nullptr;
  while (accepted_.size() <= index && examined_ < items.size()) {
    const size_t position = examined_++;
    if (condition_(items[position])) accepted_.push_back(position);
  }
  return index < accepted_.size() ? &items[accepted_[index]] : nullptr;
}

size_t Loop::length() {
  const size_t size = source_.as_list().items.size();
  at(size);
  return condition_ ? accepted_.size() : size;
}

Value Loop::attribute(const Value& name) {
  const std::string_view word = name.as_view();
  const size_t index = visited_ - 1;
  if (word == "index0") return Value::integer(index);
  if (word == "index") return Value::integer(index + 1);
  if (word == "first") return Value::boolean(index == 0);
  if (word == "last") return Value::boolean(at(index + 1) == nullptr);
  if (word == "length") return Value::integer(length());
  if (word == "revindex") return Value::integer(Integer{length()} - index);
  if (word == "revindex0") return Value::integer(Integer{length()} - index - 1);
  if (word == "depth") return Value::integer(1);
  if (word == "depth0") return Value::integer(0);
  if (word == "previtem" || word == "nextitem") {
    const Value* neighbour = word == "nextitem" ? at(index + 1) : index > 0 ? at(index - 1) : nullptr;
    return neighbour ? *neighbour : Value::undefined(name);
  }
  if (word == "cycle") {
    return Value::function([index](Arguments& arguments) {
      const Values choices = arguments.take_positional();
      if (choices.empty()) throw TemplateError("loop.cycle needs items");
      return choices[index % choices.size()];
    });
  }
  if (word == "changed") throw TemplateError("loop.changed is not supported");
  return Value::undefined(name);
}

}  // namespace weir::jinja

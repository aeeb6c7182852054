// A for loop's position, which the template sees as `loop`.
#pragma once

#include <functional>

#include "jinja/value.h"

namespace weir::jinja {

class Loop {
 public:
  // The loop's `if`, or empty. It is asked about an item as late as possible, because the body may change its answer.
  using Condition = std::function<bool(const Value&)>;

  Loop(Value list, Condition condition) : source_(std::move(list)), condition_(std::move(condition)) {}

  const Value& source() const { return source_; }

  // Moves to the next item. Null at the end.
  const Value* advance() { return at(visited_++); }

  // The condition's scope has ended, but a namespace may still hold this loop.
  void close() { examined_ = source_.as_list().items.size(); }

  Value attribute(const Value& name);

 private:
  const Value* at(size_t index);
  size_t length();

  Value source_;
  Condition condition_;
  Vector<size_t> accepted_;  // positions in the source
  size_t examined_ = 0;
  size_t visited_ = 0;
};

}  // namespace weir::jinja

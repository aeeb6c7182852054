// Looking inside values: attributes, items, slices and iteration.
#pragma once

#include <cstddef>

#include "jinja/value.h"

namespace weir::jinja {

// `value.name` prefers a method to an item, and `value[key]` an item to a method. What is missing is undefined, but
// looking into an undefined value throws.
Value get_attribute(const Value& value, const Value& name);
Value get_item(const Value& value, const Value& key);

// `value[start:stop:step]`, with none for a part that is left out.
Value get_slice(const Value& value, const Value& start, const Value& stop, const Value& step);

bool has_length(const Value& value);
size_t length_of(const Value& value);

// What iterating a value yields: a list's items, a dict's keys, a string's characters, or nothing for undefined.
class Items {
 public:
  explicit Items(const Value& iterable);

  const Value& list() const { return list_; }
  const Values& values() const { return list_.as_list().items; }
  Values::const_iterator begin() const { return values().begin(); }
  Values::const_iterator end() const { return values().end(); }

 private:
  Value list_;
};

// A dict's entries, as tuples of key and value.
Values pairs_of(const Dict& dict);

}  // namespace weir::jinja

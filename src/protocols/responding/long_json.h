// JSON with arrays that are made one element at a time, while they are written. As a tree, a score takes fifty times
// the memory that it does as numbers, and a tree cannot even be freed without allocating.
#pragma once

#include <deque>
#include <functional>

#include "protocols/channel.h"
#include "protocols/json.h"

namespace weir {

class LongJson {
 public:
  using Element = std::function<Json(size_t index)>;

  // A value that stands for an array, until the next write() or clear(). An element may hold further such values.
  Json array(size_t count, Element element);

  // One that stands for this JSON text, whose numbers may have more digits than a tree keeps.
  Json verbatim(std::string text);

  // Writes what to_wire() would if the arrays were there.
  void write(const Json& value, const TextSink& sink);
  void clear() { arrays_.clear(); }

 private:
  struct Array {
    size_t count = 0;
    Element element;
    std::string verbatim;  // if there is no `element`
  };

  // Only the arrays from `first` on can be in the value.
  void write_value(const Json& value, size_t first, const TextSink& sink);
  void write_array(const Array& array, const TextSink& sink);

  std::deque<Array> arrays_;  // one keeps its address while its elements add others
};

}  // namespace weir

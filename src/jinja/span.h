#pragma once

#include <cstddef>

namespace weir::jinja {

// The bytes [begin, end) of a text.
struct Span {
  size_t begin;
  size_t end;

  bool operator==(const Span&) const = default;
};

}  // namespace weir::jinja

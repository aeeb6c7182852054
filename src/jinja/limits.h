// What keeps a template from hanging, overflowing the stack or exhausting memory.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weir::jinja {

constexpr size_t kMaxSourceBytes = size_t{1} << 20;
constexpr int kMaxSyntaxNesting = 100;  // blocks and brackets inside one another
constexpr int kMaxValueNesting = 256;   // lists and dicts inside one another
constexpr int kMaxDepth = 1000;         // statements and expressions in progress, through all macro calls
constexpr int kMaxRange = 100'000;      // as in jinja2's sandbox

// For one rendering.
struct Limits {
  // A step is a statement, an expression, or a comparable amount of work on a string or list. Gemma's template is
  // quadratic in the number of messages.
  int64_t steps = 500'000'000;
  size_t text_bytes = size_t{64} << 20;  // the output, and any one string
  int64_t memory_bytes = int64_t{512} << 20;
  // Of the thread's processor time. Some steps, such as 1e308 % 1e-308, take hundreds of times longer than most.
  int seconds = 60;
};

}  // namespace weir::jinja

#include "jinja/budget.h"

#include "jinja/error.h"

namespace weir::jinja {

Budget::Budget(const Limits& limits) : limits_(limits) { current_ = this; }

Budget::~Budget() { current_ = nullptr; }

void Budget::allocate(size_t bytes) {
  if (bytes_ + static_cast<int64_t>(bytes) > limits_.memory_bytes) {
    throw TemplateError("rendering needs more than the limit of {} bytes of memory", limits_.memory_bytes);
  }
  spend(2 + bytes / 64);
  bytes_ += static_cast<int64_t>(bytes);
}

void Budget::check_text(size_t bytes) const {
  if (bytes > limits_.text_bytes) throw TemplateError("a text grows past the limit of {} bytes", limits_.text_bytes);
}

void Budget::run_out_of_steps() const {
  throw TemplateError("rendering takes more than the limit of {} steps", limits_.steps);
}

}  // namespace weir::jinja

#include "text/detokenizer.h"

#include <utility>

#include "base/utf8.h"

namespace weir {

std::string Detokenizer::push(std::string_view bytes) {
  held_ += bytes;
  const size_t complete = complete_utf8_prefix(held_);
  std::string text = replace_invalid_utf8(std::string_view(held_).substr(0, complete));
  held_.erase(0, complete);
  return text;
}

std::string Detokenizer::finish() { return replace_invalid_utf8(std::exchange(held_, {})); }

}  // namespace weir

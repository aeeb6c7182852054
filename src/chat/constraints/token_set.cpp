#include "chat/constraints/token_set.h"

#include <algorithm>
#include <limits>

namespace weir {

void TokenSet::unite(const TokenSet& other) {
  for (size_t word = 0; word < words_.size(); ++word) words_[word] |= other.words_[word];
}

bool TokenSet::ban_others(std::span<float> logits) const {
  constexpr float kBanned = -std::numeric_limits<float>::infinity();
  bool any_left = false;
  for (size_t first = 0; first < logits.size(); first += kWordBits) {
    const size_t count = std::min(kWordBits, logits.size() - first);
    const uint32_t present = ~0U >> (kWordBits - count);
    const uint32_t kept = first / kWordBits < words_.size() ? words_[first / kWordBits] & present : 0;
    if (kept == 0) {
      std::fill_n(&logits[first], count, kBanned);
      continue;
    }
    any_left = true;
    for (uint32_t bits = present & ~kept; bits != 0; bits &= bits - 1) logits[first + std::countr_zero(bits)] = kBanned;
  }
  return any_left;
}

}  // namespace weir

// One bit for each token of a vocabulary, in the layout of XGrammar's bitmasks.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/arithmetic.h"
#include "text/token.h"

namespace weir {

class TokenSet {
 public:
  static constexpr size_t kWordBits = 32;

  explicit TokenSet(size_t vocabulary) : words_(divide_up(vocabulary, kWordBits)) {}

  std::span<uint32_t> words() { return words_; }

  bool contains(Token token) const { return (words_[token / kWordBits] >> token % kWordBits & 1) != 0; }
  void insert(Token token) { words_[token / kWordBits] |= 1U << token % kWordBits; }
  void erase(Token token) { words_[token / kWordBits] &= ~(1U << token % kWordBits); }
  void unite(const TokenSet& other);

  // Erases the members for which `keeps` is false. It is asked only about those that are among the `suspects`.
  template <typename Keeps>
  void filter(const TokenSet& suspects, const Keeps& keeps) {
    for (size_t word = 0; word < words_.size(); ++word) {
      for (uint32_t bits = words_[word] & suspects.words_[word]; bits != 0; bits &= bits - 1) {
        const auto token = static_cast<Token>(word * kWordBits + std::countr_zero(bits));
        if (!keeps(token)) erase(token);
      }
    }
  }

  // Sets all other logits to minus infinity, those beyond the vocabulary too. Returns whether any is left.
  bool ban_others(std::span<float> logits) const;

 private:
  std::vector<uint32_t> words_;
};

}  // namespace weir

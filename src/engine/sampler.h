#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>

#include "engine/logits.h"
#include "engine/request.h"

namespace weir {

// Throws RequestError for a value out of range.
void validate_sampling(const Sampling& sampling, int vocabulary);

// Chooses the tokens of one reply. Its random numbers follow from the seed and the position alone, so a reply does not
// depend on what else the engine did.
class Sampler {
 public:
  // `sampling` is valid.
  Sampler(Sampling sampling, std::span<const Token> prompt);

  // `logits` are indexed; it applies the bias and the penalties to them. Throws RequestError if all are banned.
  Token choose(Logits& logits) const;

  // Moves on to the position after `token`.
  void accept(Token token);

 private:
  void adjust(Logits& logits) const;

  Sampling sampling_;
  uint64_t seed_;
  uint64_t position_;
  bool penalises_;
  std::unordered_map<Token, int> reply_counts_;  // the tokens to penalise; 0 for those only in the prompt
};

}  // namespace weir

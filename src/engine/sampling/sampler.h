#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/pinned.h"
#include "engine/sampling/stages/stage.h"

namespace weir {

// Chooses the tokens of one reply. Its random numbers follow from the seed and the position alone, so a reply does not
// depend on what else the engine did.
class Sampler : Pinned {
 public:
  // `sampling` is valid.
  Sampler(Sampling sampling, std::span<const Token> prompt);

  // `logits` are indexed; it applies the bias and the penalties to them. Throws RequestError if all are banned.
  Token choose(Logits& logits) const;
  // The same, with the distribution that the token was drawn from: its `top` likeliest, or all that had a chance.
  TokenScore choose_and_score(Logits& logits, int top) const;
  // Whether only a few of the likeliest tokens can be chosen, and no stage raises a logit.
  bool takes_candidates() const;
  // Whether choose() would give what it gives for the whole row. It changes the candidates.
  bool is_settled_by(Logits& candidates) const;
  // Moves on to the position after `token`.
  void accept(Token token) { history_.push_back(token); }

 private:
  // Runs the stages, and returns the least value that may be drawn.
  float narrow(Logits& logits) const;
  Token draw(const Logits& logits, float floor) const;

  const Sampling sampling_;
  const uint64_t seed_;
  std::vector<Token> history_;
  std::vector<SamplingStage> adjustments_;
  std::vector<SamplingStage> filters_;
};

}  // namespace weir

// One row of logits, with the greatest value of each block of them. A query visits only the blocks that can matter, so
// after one pass over a quarter of a million values the likeliest few cost almost nothing.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "engine/request.h"

namespace weir {

class Logits {
 public:
  explicit Logits(int vocabulary);

  // Call index() after changing any. Minus infinity is allowed from then on, and stands for a banned token.
  std::span<float> values() { return {values_.data(), vocabulary_}; }
  // The same, to be filled with a new row.
  std::span<float> whole_row();
  // Takes a row of Backend::candidates() instead, and keeps those that beat every token that is not among them. All
  // other tokens are banned. Returns false if there is a NaN.
  bool take_candidates(std::span<const float> classes);
  // How many tokens now beat all that take_candidates() left out.
  int count_certain() const;
  // Returns whether all are finite, or it holds candidates.
  bool index();

  float greatest() const { return greatest_; }
  // The lowest id among equals.
  Token likeliest() const;
  // The value that has `rank` - 1 others ahead of it. `rank` is in [1, vocabulary].
  float value_at_rank(int rank) const;
  // The least value among the fewest likeliest tokens that hold `share` of the probability of those at or above
  // `floor`.
  float nucleus_floor(float share, float floor) const;

  // Samples from the softmax at `temperature` of the values at or above `floor`. `uniform` is in [0, 1).
  Token draw(float floor, float temperature, double uniform) const;

  TokenScore score(Token token, int top) const;

 private:
  template <typename Visit>
  void for_each_at_least(float floor, const Visit& visit) const;
  std::vector<float> values_at_least(float floor) const;

  // Sums of exp((value - greatest) * sharpness) over the values at or above `floor`.
  float block_mass(size_t block, float floor, float sharpness) const;
  double total_mass(float floor) const;

  size_t vocabulary_;
  std::vector<float> values_;  // padded to whole blocks with minus infinity
  std::vector<float> block_maxima_;
  float greatest_ = 0;
  std::optional<std::vector<Token>> candidates_;  // where it holds no whole row
  float bound_ = 0;                               // of the tokens that are not among them
};

}  // namespace weir

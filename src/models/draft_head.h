// A multi-token prediction head guesses the token after a sequence's newest, which the model has not yet seen, from
// that token and the hidden row that produced it. It can go on from its own guess. It never changes the model's logits.
#pragma once

#include <cstdint>
#include <span>

#include "base/pinned.h"
#include "compute/backend.h"
#include "state/batch.h"

namespace weir {

struct Guess {
  Tensor features;  // for DraftOutput's matrices
  Tensor hidden;    // stands in for the model's hidden row in the next guess
};

// How features become logits. Whoever drafts chooses which rows of `matrix` to read.
struct DraftOutput {
  const Matrix* matrix = nullptr;  // [vocabulary, features]
  bool is_the_models = false;      // it is then far larger than the head
  // If set, it scores equal ranges of the matrix's rows, and only the best few ranges count.
  const Matrix* centroids = nullptr;
  int centroids_used = 0;
  std::span<const int32_t> tokens;  // of the matrix's rows; empty if they are in order
};

class DraftHead : Pinned {
 public:
  virtual ~DraftHead() = default;

  // Ends the model's forward pass, and writes any state of the head's. `hidden` has the rows that the layers left.
  // -> its wanted rows
  virtual Tensor follow(const Batch& batch, const Tensor& hidden) const = 0;

  // `rows` has one wanted row for each sequence, `depth` places after its end: the newest token at depth 0, and then
  // the last guess. It may write to the pages at those places. `hidden` has rows as the model's.
  virtual Guess guess(const Batch& rows, int depth, const Tensor& hidden) const = 0;

  virtual DraftOutput output() const = 0;
};

}  // namespace weir

// Chooses the blocks that a row of sparse attention reads. A block's key is the mean of its tokens' raw keys, normed,
// and turned to the position of the first. The raw keys of a block that is not yet whole are a history.
#pragma once

#include <memory>
#include <string>

#include "models/binder.h"
#include "models/pass.h"
#include "models/rotary.h"

namespace weir {

struct IndexShape {
  int heads = 0;  // 0 for dense attention
  int size = 0;
  int blocks = 0;  // that a row chooses
};

class Indexer {
 public:
  // `rotary` is that of the attention.
  Indexer(Binder& binder, const std::string& block, const IndexShape& shape, Rotary rotary, StateSpec& state);

  // `input` has every row of the batch. Writes the keys of the blocks that they complete.
  void store(Pass& pass, const Tensor& input, const CacheView& cache) const;

  BlockBudget budget(const Pass& pass) const { return {shape_.blocks, pass.guessed_slots}; }
  // For some of the rows that are left in the pass and in `input`. -> [places, blocks]
  Tensor choose(Pass& pass, const Tensor& input, const CacheView& cache, int first_row,
                std::span<const RowPlace> places) const;

 private:
  IndexShape shape_;
  Rotary rotary_;
  HistorySlot history_;  // a raw key, and then its rotation
  std::unique_ptr<Matrix> key_;
  std::unique_ptr<Matrix> query_;
  Norm key_norm_;
  Norm query_norm_;
};

}  // namespace weir

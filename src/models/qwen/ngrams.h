// What Qwen4 adds to its streams ahead of one layer: the rows of a token's n-grams, gated by how well they match each
// stream, and a dilated convolution of that.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "models/pass.h"
#include "models/qwen/ngram_table.h"

namespace weir {

class Ngrams {
 public:
  Ngrams(Binder& binder, int layers, StateSpec& state);

  int layer() const { return layer_; }

  // -> the table's rows for every row of the batch, which the disk is asked for at once
  std::vector<int64_t> announce(Pass& pass) const;
  void add(Pass& pass, std::span<const int64_t> table_rows) const;

 private:
  NgramTable table_;
  int layer_;
  int streams_;
  HistorySlot tokens_;  // each is its id plus 1
  HistorySlot inputs_;  // of the convolution
  std::unique_ptr<Matrix> key_;
  std::unique_ptr<Matrix> value_;
  Norm key_norm_;
  Norm query_norm_;
  Norm input_norm_;
  Tensor convolution_;  // [taps, streams * width], the oldest input's tap first
};

}  // namespace weir

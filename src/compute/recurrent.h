// How operations see the recurrent state of sequences. The state layer owns the buffers.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "compute/tensor.h"

namespace weir {

inline constexpr int kMostTaps = 16;

// One Gated DeltaNet layer's state: the last inputs of its convolution and a matrix per value head, in f32.
// A sequence starts from all zeros.
struct RecurrentLayout {
  int key_heads = 0;
  int value_heads = 0;  // a multiple of key_heads
  int key_size = 0;
  int value_size = 0;
  int taps = 0;  // of the convolution

  // All queries, then all keys, then all values.
  int channels() const { return 2 * key_heads * key_size + value_heads * value_size; }
  size_t history_values() const { return static_cast<size_t>(taps - 1) * channels(); }
  size_t bytes() const {
    return sizeof(float) * (history_values() + static_cast<size_t>(value_heads) * key_size * value_size);
  }
  bool operator==(const RecurrentLayout&) const = default;
};

// Receives the state after the first `rows` rows of a run.
struct RecurrentFork {
  int rows = 0;
  Buffer* state = nullptr;
};

// Consecutive rows of one sequence. `before` is only read, so a step that is never committed changes nothing.
struct RecurrentRun {
  int rows = 0;
  const Buffer* before = nullptr;
  Buffer* after = nullptr;
  std::vector<RecurrentFork> forks;  // ascending, and short of the run's end
};

// One layer's recurrent state, for every sequence of a batch. The runs cover the batch's rows in order.
struct RecurrentView {
  RecurrentLayout layout;
  size_t offset = 0;  // in bytes, of this layer within each buffer
  std::span<const RecurrentRun> runs;
};

}  // namespace weir

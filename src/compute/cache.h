// How operations see the state of sequences. The state layer owns the buffers; a back end defines what is in them.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "compute/tensor.h"

namespace weir {

// Page `n` of a sequence holds the keys and values of positions [n * kPageTokens, (n + 1) * kPageTokens).
inline constexpr int kPageTokens = 32;

// Attention heads, and DeltaNet's key and value heads, are multiples of this size.
inline constexpr int kHeadMultiple = 32;

// Where a row of a batch belongs.
struct RowPlace {
  int sequence;  // an index into CacheView::tables
  int position;
};

// One attention layer's share of a page. Keys and values are f16.
struct CacheLayout {
  int heads = 0;  // key-value heads
  int head_size = 0;

  size_t page_bytes() const { return size_t{2} * 2 * kPageTokens * heads * head_size; }
  bool operator==(const CacheLayout&) const = default;
};

// The pages that a sequence still holds. Slots that were never stored may contain anything.
struct PageTable {
  int first_page = 0;
  std::span<Buffer* const> pages;
};

// One layer's keys and values, for every sequence of a batch.
struct CacheView {
  CacheLayout layout;
  size_t offset = 0;  // in bytes, of this layer within each page
  std::span<const PageTable> tables;
};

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

// How operations see keys and values. The state layer owns the pages; a back end defines their order of bytes.
#pragma once

#include <cstddef>
#include <span>

#include "compute/cache_types.h"
#include "compute/tensor.h"

namespace weir {

// Page `n` of a sequence holds the keys and values of slots [n * kPageTokens, (n + 1) * kPageTokens).
inline constexpr int kPageTokens = 32;

// Attention heads, and DeltaNet's key and value heads, are multiples of this size.
inline constexpr int kHeadMultiple = 32;
inline constexpr int kLargestHead = 512;

// Sparse attention chooses whole blocks of this many slots.
inline constexpr int kBlockTokens = 4;
inline constexpr int kPageBlocks = kPageTokens / kBlockTokens;

// Where a row of a batch belongs. The rows of a sequence are adjacent, and in order.
struct RowPlace {
  int sequence;  // an index into CacheView::tables
  int slot;      // in the sequence's cache
  // The rotary position, and the last slot that the row sees. For text, both are its slot.
  int position = slot;
  int last_seen = slot;

  // It is the next row, and sees one slot more or, as within a picture, just as far.
  bool follows(const RowPlace& other) const {
    return sequence == other.sequence && slot == other.slot + 1 &&
           (last_seen == other.last_seen + 1 || last_seen == other.last_seen);
  }
};

// One attention layer's share of a page.
struct CacheLayout {
  int heads = 0;  // key-value heads
  int head_size = 0;
  CacheTypes types;
  int index_size = 0;  // for sparse attention: each block has a key of this many values, in f16, after the heads

  // Of one head.
  size_t key_page_bytes() const { return kPageTokens * encoded_bytes(types.keys, head_size); }
  size_t value_page_bytes() const { return kPageTokens * encoded_bytes(types.values, head_size); }
  size_t head_page_bytes() const { return key_page_bytes() + value_page_bytes(); }

  size_t index_offset() const { return heads * head_page_bytes(); }
  size_t page_bytes() const { return index_offset() + kPageBlocks * encoded_bytes(CacheType::f16, index_size); }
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

}  // namespace weir

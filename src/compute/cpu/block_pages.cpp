#include "compute/cpu/block_pages.h"

#include <cstring>

namespace weir::cpu {
namespace {

constexpr size_t kFetchedBytes = 64;
using LongPair = uint64_t __attribute__((vector_size(16)));

// Two blocks of f16 at a time, two rows at a time.
void gather_halves(const std::byte* first, const std::byte* second, int rows, size_t stride, std::byte* to) {
  for (int row = 0; row < rows; row += 2, first += sizeof(LongPair), second += sizeof(LongPair), to += 2 * stride) {
    LongPair left;
    LongPair right;
    std::memcpy(&left, first, sizeof left);
    std::memcpy(&right, second, sizeof right);
    const LongPair upper = __builtin_shufflevector(left, right, 0, 2);
    const LongPair lower = __builtin_shufflevector(left, right, 1, 3);
    std::memcpy(to, &upper, sizeof upper);
    std::memcpy(to + stride, &lower, sizeof lower);
  }
}

template <size_t Bytes>
void copy_strided(const std::byte* from, size_t from_stride, int count, std::byte* to, size_t to_stride) {
  for (; count > 0; --count, from += from_stride, to += to_stride) std::memcpy(to, from, Bytes);
}

// `bytes` is a power of two.
void copy_strided(size_t bytes, const std::byte* from, size_t from_stride, int count, std::byte* to, size_t to_stride) {
  switch (bytes) {
    case 2: return copy_strided<2>(from, from_stride, count, to, to_stride);
    case 4: return copy_strided<4>(from, from_stride, count, to, to_stride);
    case 8: return copy_strided<8>(from, from_stride, count, to, to_stride);
    case 64: return copy_strided<64>(from, from_stride, count, to, to_stride);
    case 128: return copy_strided<128>(from, from_stride, count, to, to_stride);
    case 256: return copy_strided<256>(from, from_stride, count, to, to_stride);
    default:
      for (size_t done = 0; done < bytes; done += 16)
        copy_strided<16>(from + done, from_stride, count, to + done, to_stride);
  }
}

}  // namespace

BlockPages::BlockPages(const CacheLayout& layout, const Kernels& kernels) : layout_(layout), kernels_(kernels) {
  const CacheType type = layout.types.keys;
  const int size = layout.head_size;
  const int words = size * cache_format(type).bits / 32;
  if (type == CacheType::f16) {
    keys_ = {Grid{0, size, 2, kernels.panel_rows}, Grid{0, 0, 2, kPageTokens}};
  } else {
    keys_ = {Grid{0, words, 4, kernels.panel_rows},
             Grid{sizeof(uint32_t) * words * kPageTokens, size / block_size(type, size), 2, kPageTokens}};
  }
}

void BlockPages::store_key(const float* key, int slot, std::byte* head) const {
  alignas(64) std::byte scratch[kPageTokens * encoded_bytes(CacheType::f16, kLargestHead)];
  kernels_.store_key(head_format(layout_.types.keys, layout_.head_size), key, 0, scratch);
  for (const Grid& grid : keys_) {
    const size_t element = grid.element_bytes;
    const size_t first = slot / kBlockTokens * kBlockTokens * grid.rows + slot % kBlockTokens;
    copy_strided(element, scratch + grid.offset, element * grid.panel_slots, grid.rows,
                 head + grid.offset + element * first, element * kBlockTokens);
  }
}

void BlockPages::gather(const std::array<StoredBlock, kPageBlocks>& blocks, std::byte* page) const {
  for (const Grid& grid : keys_) {
    const size_t element = grid.element_bytes;
    const size_t stride = element * grid.panel_slots;
    const auto source = [&](int slot) {
      const StoredBlock& stored = blocks[slot / kBlockTokens];
      return stored.head + grid.offset + element * (stored.block * kBlockTokens * grid.rows + slot % kBlockTokens);
    };
    const bool in_pairs = element == 2 && grid.rows % 2 == 0 && grid.panel_slots >= 2 * kBlockTokens;
    const int slots = in_pairs ? 2 * kBlockTokens : std::min(kBlockTokens, grid.panel_slots);
    for (int slot = 0; slot < kPageTokens; slot += slots) {
      std::byte* const to =
          page + grid.offset + stride * grid.rows * (slot / grid.panel_slots) + element * (slot % grid.panel_slots);
      if (in_pairs) {
        gather_halves(source(slot), source(slot + kBlockTokens), grid.rows, stride, to);
      } else {
        copy_strided(element * slots, source(slot), element * kBlockTokens, grid.rows, to, stride);
      }
    }
  }
  gather_values(blocks, page + layout_.key_page_bytes());
}

// kernels/cache_pages.h describes their layouts.
void BlockPages::gather_values(const std::array<StoredBlock, kPageBlocks>& blocks, std::byte* page) const {
  const int lanes = kernels_.panel_rows;
  const int panels = layout_.head_size / lanes;
  const int bits = cache_format(layout_.types.values).bits;
  const size_t panel_bytes = sizeof(uint32_t) * lanes * bits;
  const size_t codes_bytes = panel_bytes * panels;
  // Where blocks share words, each adds its bits.
  if (bits < 8) std::memset(page, 0, codes_bytes);
  for (int target = 0; target < kPageBlocks; ++target) {
    const std::byte* const stored = blocks[target].head + layout_.key_page_bytes();
    const int source = blocks[target].block;
    if (bits < 16) {
      constexpr size_t kBlockScales = sizeof(uint16_t) * kBlockTokens;
      copy_strided<kBlockScales>(stored + codes_bytes + kBlockScales * source, kBlockScales * kPageBlocks,
                                 layout_.head_size / block_size(layout_.types.values, layout_.head_size),
                                 page + codes_bytes + kBlockScales * target, kBlockScales * kPageBlocks);
    }
    if (bits >= 8) {
      const size_t bytes = panel_bytes / kPageBlocks;
      copy_strided(bytes, stored + bytes * source, panel_bytes, panels, page + bytes * target, panel_bytes);
      continue;
    }
    const int field = kBlockTokens * bits;
    const uint32_t mask = (1U << field) - 1;
    const int from_shift = source * field % 32;
    const int to_shift = target * field % 32;
    for (int panel = 0; panel < panels; ++panel) {
      const auto* from = reinterpret_cast<const uint32_t*>(stored + panel_bytes * panel) + source * field / 32 * lanes;
      auto* to = reinterpret_cast<uint32_t*>(page + panel_bytes * panel) + target * field / 32 * lanes;
      for (int lane = 0; lane < lanes; ++lane) {
        uint32_t codes = from[lane] >> from_shift;
        if (from_shift + field > 32) codes |= from[lanes + lane] << (32 - from_shift);
        to[lane] |= (codes & mask) << to_shift;
        if (to_shift + field > 32) to[lanes + lane] |= (codes & mask) >> (32 - to_shift);
      }
    }
  }
}

void BlockPages::prefetch(const StoredBlock& block) const {
  const auto fetch = [](const std::byte* first, size_t bytes) {
    for (size_t done = 0; done < bytes; done += kFetchedBytes) __builtin_prefetch(first + done, 0, 2);
  };
  const size_t key_bytes = size_t{kBlockTokens} * keys_[0].rows * keys_[0].element_bytes;
  fetch(block.head + key_bytes * block.block, key_bytes);
  const size_t word_bytes = sizeof(uint32_t) * kernels_.panel_rows;
  const int bits = cache_format(layout_.types.values).bits;
  const std::byte* words = block.head + layout_.key_page_bytes() + word_bytes * (block.block * bits / kPageBlocks);
  for (int panel = 0; panel < layout_.head_size / kernels_.panel_rows; ++panel, words += word_bytes * bits)
    fetch(words, word_bytes * divide_up(bits, kPageBlocks));
}

}  // namespace weir::cpu

// How one head's keys, or its values, lie in a page, and their products with queries and weights. Keys are panels with
// one position in each lane, and values are panels with one dimension in each lane.
#pragma once

#include "compute/cpu/kernels/cache_quantiser.h"
#include "compute/cpu/kernels/float_product.h"
#include "compute/cpu/kernels/scrambling.h"

namespace weir::cpu {

// Slots of a page or a segment.
struct SlotRange {
  int first;
  int end;
};

// One head's keys or values in a page.
struct PagePart {
  const std::byte* bytes;
  const std::byte* next;  // the part that will be read after it
};

// Quantised types. A lane holds 32 codes, a unit, as one run of bits through `kBits` words, lowest first: for keys 32
// dimensions, and for values the page's slots. The codes of keys are [panels, units, kBits, panel rows] and those of
// values [panels, kBits, panel rows]. The scales follow, as [blocks, slots].
template <typename Set, CacheType Type>
class CachePages {
 public:
  static void store_key(const HeadFormat& format, const float* key, int slot, std::byte* part) {
    Words codes[kLargestHead / V::kLanes];
    encode(format, key, slot, part, codes);
    auto* words = reinterpret_cast<uint32_t*>(part + key_panel_offset(format, slot)) + slot % V::kPanelRows;
    for (int first = 0; first < format.size; first += kUnit) {
      uint32_t unit[kBits]{};
      WEIR_UNROLL for (int i = 0; i < kUnit; ++i) put(codes[(first + i) / V::kLanes][i % V::kLanes], i, unit);
      for (int word = 0; word < kBits; ++word, words += V::kPanelRows) *words = unit[word];
    }
  }

  static void store_value(const HeadFormat& format, const float* value, int slot, std::byte* part) {
    Words codes[kLargestHead / V::kLanes];
    encode(format, value, slot, part, codes);
    for (int vector = 0; vector < format.size / V::kLanes; ++vector) {
      std::byte* words = part + vector / V::kPanelVectors * kUnitBytes + vector % V::kPanelVectors * sizeof(Words);
      Words unit[kBits];
      WEIR_UNROLL for (int word = 0; word < kBits; ++word) unit[word] = V::load_words(words + word * kWordBytes);
      put(codes[vector], slot, unit);
      WEIR_UNROLL for (int word = 0; word < kBits; ++word) {
        std::memcpy(words + word * kWordBytes, &unit[word], sizeof(Words));
      }
    }
  }

  // Adds the dot products of the queries with the panel of keys that starts at `slot`.
  template <int Rows>
  WEIR_INLINE static void score(const HeadFormat& format, const PagePart& part, int slot,
                                const float* const (&queries)[Rows], PanelSums<Set, Rows>& sums) {
    const uint16_t* scales = scales_of(format, part.bytes) + slot;
    size_t offset = key_panel_offset(format, slot);
    for (int first = 0; first < format.size; first += format.block, scales += kPageTokens) {
      __builtin_prefetch(part.next + (reinterpret_cast<const std::byte*>(scales) - part.bytes));
      PanelSums<Set, Rows> block;
      block.clear();
      for (int column = first; column < first + format.block; column += kUnit, offset += kUnitBytes)
        add_unit(part, offset, block, [&](int row, int index) { return queries[row][column + index]; });
      sums.for_each([&](int row, int vector) {
        Floats& sum = sums.values[row][vector];
        sum = Set::multiply_add(block.values[row][vector], Set::load_halves(scales + vector * V::kLanes), sum);
      });
    }
  }

  // Adds the page's values, each times its weight, to the outputs, or to 0 if `fresh`. Outside `slots` the weights are
  // 0.
  template <int Rows>
  WEIR_INLINE static void weigh(const HeadFormat& format, const PagePart& part, SlotRange /*slots*/,
                                const float* const (&weights)[Rows], bool fresh, const Attended* outputs) {
    const uint16_t* scales = scales_of(format, part.bytes);
    size_t offset = 0;
    for (int first = 0; first < format.size; first += format.block, scales += kPageTokens) {
      __builtin_prefetch(part.next + (reinterpret_cast<const std::byte*>(scales) - part.bytes));
      alignas(kCacheLine) float scaled[Rows][kPageTokens];
      for (int slot = 0; slot < kPageTokens; slot += V::kLanes) {
        const Floats factors = Set::load_halves(scales + slot);
        WEIR_UNROLL for (int row = 0; row < Rows; ++row) {
          // A slot that was never stored has finite levels, but any scale.
          const Floats weight = V::load(weights[row] + slot);
          V::store(weight == 0 ? Floats{} : weight * factors, scaled[row] + slot);
        }
      }
      for (int column = first; column < first + format.block; column += V::kPanelRows, offset += kUnitBytes) {
        PanelSums<Set, Rows> sums;
        sums.load(outputs, column, fresh);
        add_unit(part, offset, sums, [&](int row, int index) { return scaled[row][index]; });
        sums.store(outputs, column);
      }
    }
  }

 private:
  using V = Vectors<Set>;
  using Floats = typename Set::Floats;
  using Words = typename Set::Words;
  using Quantiser = CacheQuantiser<Set, Type>;

  static constexpr int kBits = Quantiser::kBits;
  static constexpr int kUnit = 32;
  static constexpr size_t kWordBytes = V::kPanelVectors * sizeof(Words);  // of a whole panel
  static constexpr size_t kUnitBytes = kBits * kWordBytes;
  static_assert(kUnit == kPageTokens);

  WEIR_INLINE static size_t key_panel_offset(const HeadFormat& format, int slot) {
    return kUnitBytes * (slot / V::kPanelRows) * (format.size / kUnit);
  }

  WEIR_INLINE static size_t scales_offset(const HeadFormat& format) { return sizeof(uint32_t) * kBits * format.size; }

  WEIR_INLINE static const uint16_t* scales_of(const HeadFormat& format, const std::byte* part) {
    return reinterpret_cast<const uint16_t*>(part + scales_offset(format));
  }

  // Stores the scales, and returns the codes.
  static void encode(const HeadFormat& format, const float* x, int slot, std::byte* part, Words* codes) {
    alignas(kCacheLine) float scrambled[kLargestHead];
    for (int i = 0; i < format.size; i += V::kLanes) V::store(saturate<Set>(V::load(x + i)), scrambled + i);
    Scrambling<Set>::scramble(scrambled, format.size, scrambled);
    uint16_t* scale = reinterpret_cast<uint16_t*>(part + scales_offset(format)) + slot;
    for (int first = 0; first < format.size; first += format.block, scale += kPageTokens)
      *scale = Quantiser::quantise(scrambled + first, format.block, codes + first / V::kLanes);
  }

  // Replaces code `index` of a unit. `Word` is one lane, or a vector of them.
  template <typename Word>
  WEIR_INLINE static void put(Word code, int index, Word (&unit)[kBits]) {
    constexpr uint32_t kMask = (1 << kBits) - 1;
    const int word = index * kBits / 32;
    const int shift = index * kBits % 32;
    unit[word] = (unit[word] & ~(kMask << shift)) | code << shift;
    if (32 % kBits != 0 && shift + kBits > 32)
      unit[word + 1] = (unit[word + 1] & ~(kMask >> (32 - shift))) | code >> (32 - shift);
  }

  // sums[row] += input(row, index) * the level of code `index`, one code after another.
  template <int Rows, typename Input>
  WEIR_INLINE static void add_unit(const PagePart& part, size_t offset, PanelSums<Set, Rows>& sums,
                                   const Input& input) {
    WEIR_UNROLL for (size_t byte = 0; byte < kUnitBytes; byte += kCacheLine)
        __builtin_prefetch(part.next + offset + byte);
    constexpr int kGroup = kBits == 8 ? 4 : 8;  // codes that are brought into one word
#pragma GCC unroll 1
    for (int first = 0; first < kUnit; first += kGroup) {
      const std::byte* words = part.bytes + offset + first * kBits / 32 * kWordBytes;
      const int shift = first * kBits % 32;
      Words codes[V::kPanelVectors];
      WEIR_UNROLL for (int vector = 0; vector < V::kPanelVectors; ++vector) {
        codes[vector] = V::load_words(words + vector * sizeof(Words));
        if constexpr (kGroup * kBits < 32) codes[vector] >>= shift;
        if (32 % kBits != 0 && shift + kGroup * kBits > 32)
          codes[vector] |= V::load_words(words + kWordBytes + vector * sizeof(Words)) << (32 - shift);
      }
      WEIR_UNROLL for (int index = 0; index < kGroup; ++index) {
        const Floats levels[]{Quantiser::level(codes[0], index), Quantiser::level(codes[1], index)};
        WEIR_UNROLL for (int row = 0; row < Rows; ++row) {
          const Floats factor = V::all(input(row, first + index));
          WEIR_UNROLL for (int vector = 0; vector < V::kPanelVectors; ++vector) {
            sums.values[row][vector] = Set::multiply_add(levels[vector], factor, sums.values[row][vector]);
          }
        }
      }
    }
  }
};

// Panels as a float product takes them: keys are [panels, head size, panel rows], and values [panels, slots, panel
// rows].
template <typename Set>
class CachePages<Set, CacheType::f16> {
 public:
  static void store_key(const HeadFormat& format, const float* key, int slot, std::byte* part) {
    uint16_t* keys =
        reinterpret_cast<uint16_t*>(part) + slot / V::kPanelRows * V::kPanelRows * format.size + slot % V::kPanelRows;
    for (int i = 0; i < format.size; i += V::kLanes) {
      uint16_t halves[V::kLanes];
      Set::store_halves(saturate<Set>(V::load(key + i)), halves);
      for (int lane = 0; lane < V::kLanes; ++lane) keys[(i + lane) * V::kPanelRows] = halves[lane];
    }
  }

  static void store_value(const HeadFormat& format, const float* value, int slot, std::byte* part) {
    uint16_t* values = reinterpret_cast<uint16_t*>(part) + slot * V::kPanelRows;
    for (int i = 0; i < format.size; i += V::kLanes) {
      Set::store_halves(saturate<Set>(V::load(value + i)),
                        values + i / V::kPanelRows * V::kPanelRows * kPageTokens + i % V::kPanelRows);
    }
  }

  template <int Rows>
  WEIR_INLINE static void score(const HeadFormat& format, const PagePart& part, int slot,
                                const float* const (&queries)[Rows], PanelSums<Set, Rows>& sums) {
    accumulate(part, slot * format.size, queries, format.size, sums);
  }

  // Reads only `slots`: the others may hold a NaN.
  template <int Rows>
  WEIR_INLINE static void weigh(const HeadFormat& format, const PagePart& part, SlotRange slots,
                                const float* const (&weights)[Rows], bool fresh, const Attended* outputs) {
    const float* inputs[Rows];
    WEIR_UNROLL for (int row = 0; row < Rows; ++row) inputs[row] = weights[row] + slots.first;
    for (int column = 0; column < format.size; column += V::kPanelRows) {
      PanelSums<Set, Rows> sums;
      sums.load(outputs, column, fresh);
      accumulate(part, column * kPageTokens + slots.first * V::kPanelRows, inputs, slots.end - slots.first, sums);
      sums.store(outputs, column);
    }
  }

 private:
  using V = Vectors<Set>;

  template <int Rows>
  WEIR_INLINE static void accumulate(const PagePart& part, int first, const float* const (&inputs)[Rows], int count,
                                     PanelSums<Set, Rows>& sums) {
    FloatProduct<Set, WeightType::f16>::accumulate(reinterpret_cast<const uint16_t*>(part.bytes) + first,
                                                   reinterpret_cast<const uint16_t*>(part.next) + first, inputs, count,
                                                   sums);
  }
};

}  // namespace weir::cpu

// Turns a block of scrambled values into codes and a scale, and codes into levels. A value is its level times the
// scale.
#pragma once

#include "compute/codebooks.h"
#include "compute/cpu/kernels.h"
#include "compute/cpu/kernels/rows.h"
#include "compute/half.h"

namespace weir::cpu {

// An infinite value would turn a weight of 0 into a NaN.
template <typename Set>
WEIR_INLINE typename Set::Floats saturate(typename Set::Floats values) {
  values = values > kLargestHalf ? Vectors<Set>::all(kLargestHalf) : values;
  return values < -kLargestHalf ? Vectors<Set>::all(-kLargestHalf) : values;
}

template <typename Set, CacheType Type>
class CacheQuantiser {
 public:
  using Floats = typename Set::Floats;
  using Words = typename Set::Words;
  static constexpr int kBits = cache_format(Type).bits;

  // Writes `count / kLanes` vectors of codes, and returns the scale as f16.
  static uint16_t quantise(const float* x, int count, Words* codes) {
    if constexpr (kUniform) {
      return quantise_uniformly(x, codes);
    } else {
      return quantise_by_codebook(x, count, codes);
    }
  }

  // Of code `index` in each lane, counted from its lowest bits.
  WEIR_INLINE static Floats level(Words codes, int index = 0) {
    if constexpr (kCodes <= Set::kTableFloats) {
      return Set::template look_up_floats<kCodes>(kTable.levels, codes >> index * kBits);
    } else if constexpr (kUniform) {
      const Words on_top = codes << (32 - (index + 1) * kBits);
      return __builtin_convertvector(reinterpret_cast<typename Set::Integers>(on_top) >> (32 - kBits), Floats);
    } else {
      const Words lowest = codes >> index * kBits;
      const Floats marked = Set::template look_up_floats<kHalfOfCodes>(kMarkedTable.levels, lowest);
      return reinterpret_cast<Floats>(reinterpret_cast<Words>(marked) ^ lowest << (32 - kBits));
    }
  }

 private:
  using V = Vectors<Set>;
  static constexpr bool kUniform = Type == CacheType::q8_0 || Type == CacheType::q4_0;
  static constexpr int kCodes = 1 << kBits;
  static constexpr int kHalfOfCodes = kCodes / 2;

  struct Table {
    float levels[16];
  };

  // Uniform codes are in two's complement. The others are a sign bit above an index into the codebook.
  static constexpr Table kTable = [] {
    const float* positive = kBits == 2 ? kLevels2 : kBits == 3 ? kLevels3 : kLevels4;
    Table table{};
    for (int entry = 0; entry < 16; ++entry) {
      const int code = entry % kCodes;
      if (kUniform) {
        table.levels[entry] = static_cast<float>(code < kHalfOfCodes ? code : code - kCodes);
      } else {
        table.levels[entry] = code < kHalfOfCodes ? positive[code] : -positive[code - kHalfOfCodes];
      }
    }
    return table;
  }();

  // The positive levels, each with its code flipped into its top bits. Flipping a whole code there gives its level.
  static constexpr Table kMarkedTable = [] {
    Table table{};
    for (uint32_t entry = 0; entry < 16; ++entry) {
      const uint32_t code = entry % kHalfOfCodes;
      table.levels[entry] = std::bit_cast<float>(std::bit_cast<uint32_t>(kTable.levels[code]) ^ code << (32 - kBits));
    }
    return table;
  }();

  struct Half {
    uint16_t bits;
    float value;
  };

  WEIR_INLINE static Half to_half(float value) {
    uint16_t halves[V::kLanes];
    Set::store_halves(saturate<Set>(V::all(value)), halves);
    return {halves[0], Set::load_halves(halves)[0]};
  }

  // The value of the greatest magnitude gets the lowest code, which has no opposite.
  WEIR_INLINE static uint16_t quantise_uniformly(const float* x, Words* codes) {
    Floats highest = V::load(x);
    Floats lowest = highest;
    for (int i = V::kLanes; i < kStrip; i += V::kLanes) {
      const Floats values = V::load(x + i);
      highest = values > highest ? values : highest;
      lowest = values < lowest ? values : lowest;
    }
    const float above = V::largest(highest);
    const float below = V::largest(-lowest);
    const Half scale = to_half((above > below ? -above : below) / kHalfOfCodes);
    const float inverse = scale.value != 0 ? 1 / scale.value : 0;
    for (int vector = 0; vector < V::kStripVectors; ++vector) {
      Floats steps = V::load(x + vector * V::kLanes) * inverse;
      steps = steps > kHalfOfCodes - 1 ? V::all(kHalfOfCodes - 1) : steps;
      codes[vector] = V::round(steps < -kHalfOfCodes ? V::all(-kHalfOfCodes) : steps) & (kCodes - 1);
    }
    return scale.bits;
  }

  struct Fit {
    float agreement;  // the dot product of the values and their levels
    float energy;     // of the levels
  };

  // Rounds x / deviation to the nearest levels.
  static Fit round_to_levels(const float* x, int count, float deviation, Words* codes) {
    Floats agreements[V::kStripVectors]{};
    Floats energies[V::kStripVectors]{};
    for (int i = 0; i < count; i += kStrip) {
      WEIR_UNROLL for (int part = 0; part < V::kStripVectors; ++part, x += V::kLanes) {
        const Floats values = V::load(x);
        const auto magnitudes = reinterpret_cast<Floats>(reinterpret_cast<Words>(values) & 0x7FFFFFFF);
        Words code = values < 0 ? Words{} + kHalfOfCodes : Words{};
        WEIR_UNROLL for (int index = 1; index < kHalfOfCodes; ++index) {
          code = magnitudes > (kTable.levels[index - 1] + kTable.levels[index]) / 2 * deviation ? code + 1 : code;
        }
        const Floats levels = level(code);
        agreements[part] = Set::multiply_add(levels, values, agreements[part]);
        energies[part] = Set::multiply_add(levels, levels, energies[part]);
        *codes++ = code;
      }
    }
    return {V::sum(agreements), V::sum(energies)};
  }

  // A block is only roughly normal, so a few deviations near its own are tried, for the codes that point most nearly in
  // its direction. The scale then restores its length.
  WEIR_INLINE static uint16_t quantise_by_codebook(const float* x, int count, Words* codes) {
    const float energy = RowKernels<Set>::dot(x, x, count);
    const float deviation = __builtin_sqrtf(energy / static_cast<float>(count));
    constexpr float kFactors[]{1, 0.85F, 0.925F, 1.075F, 1.15F};
    float best_factor = 1;
    float best_closeness = 0;
    for (const float factor : kFactors) {
      const Fit fit = round_to_levels(x, count, deviation * factor, codes);
      const float closeness = fit.agreement * fit.agreement / fit.energy;
      if (closeness > best_closeness) {
        best_closeness = closeness;
        best_factor = factor;
      }
    }
    return to_half(__builtin_sqrtf(energy / round_to_levels(x, count, deviation * best_factor, codes).energy)).bits;
  }
};

}  // namespace weir::cpu

// Inputs of integer products. Each row is quantised by itself to 8 bits, in blocks as long as the weights' blocks.
#pragma once

#include "compute/cpu/kernels/integer_plan.h"

namespace weir::cpu {

// One span of one token. Inputs are [spans, tokens] of these.
template <typename Set, WeightType Type>
struct InputSpan {
  using V = Vectors<Set>;
  using Plan = IntegerPlan<Set, Type>;
  using Words = typename Set::Words;
  static constexpr BlockFormat kFormat = Plan::kFormat;

  int8_t codes[kSpanColumns];
  float scales[Plan::kSpanBlocks];
  uint32_t starts[Plan::kZero != 0 ? kSpanColumns / Plan::kRun : 1];           // of each run's sums
  float negated_sums[kFormat.has_minimum ? kSpanColumns / kFormat.group : 1];  // of each group's values

  static size_t input_bytes(int columns) { return sizeof(InputSpan) * count_spans(columns); }

  static void prepare(const float* row, int columns, int token, int tokens, std::byte* inputs) {
    for (int span = 0; span < count_spans(columns); ++span) {
      InputSpan& into = reinterpret_cast<InputSpan*>(inputs)[span * tokens + token];
      for (int column = 0; column < span_columns(span, columns); column += kFormat.values)
        into.quantise_block(row + span * kSpanColumns + column, column);
    }
  }

 private:
  // The sums of the first two and of the last two codes in every four.
  struct PairSums {
    int first;
    int last;
  };

  WEIR_INLINE void quantise_block(const float* values, int column) {
    // Magnitudes are compared as integers, so that a NaN wins and reaches the output.
    Words magnitudes{};
    for (int i = 0; i < kFormat.values; i += V::kLanes) {
      const Words magnitude = V::load_words(values + i) & 0x7FFFFFFF;
      magnitudes = magnitude > magnitudes ? magnitude : magnitudes;
    }
    const auto largest = std::bit_cast<float>(V::largest(magnitudes));
    const float inverse = largest > 1e-30F ? 127 / largest : 0;
    const float scale = scales[column / kFormat.values] = largest / 127;

    for (int i = 0; i < kFormat.values; i += kStrip) {
      Words rounded[V::kStripVectors];
      WEIR_UNROLL for (int vector = 0; vector < V::kStripVectors; ++vector) {
        rounded[vector] = V::round(V::load(values + i + vector * V::kLanes) * inverse);
      }
      Set::store_bytes(rounded, codes + column + i);
    }

    if constexpr (Plan::kZero != 0) {
      for (int i = column; i < column + kFormat.values; i += Plan::kRun) {
        const PairSums sums = sum_pairs<Plan::kRun>(codes + i);
        const uint32_t first = -Plan::kZero * sums.first;
        const uint32_t last = -Plan::kZero * sums.last;
        starts[i / Plan::kRun] = Plan::kNarrow ? (first & 0xFFFF) | last << 16 : first + last;
      }
    }
    if constexpr (kFormat.has_minimum) {
      for (int i = column; i < column + kFormat.values; i += kFormat.group) {
        const PairSums sums = sum_pairs<kFormat.group>(codes + i);
        negated_sums[i / kFormat.group] = -scale * static_cast<float>(sums.first + sums.last);
      }
    }
  }

  // Eight codes at a time, made unsigned so that no field borrows from the next.
  template <int Count>
  WEIR_INLINE static PairSums sum_pairs(const int8_t* from) {
    constexpr uint64_t kEvenBytes = 0x00FF00FF00FF00FF;
    uint64_t fields = 0;
    WEIR_UNROLL for (int i = 0; i < Count; i += 8) {
      uint64_t eight = 0;
      std::memcpy(&eight, from + i, sizeof eight);
      eight ^= 0x8080808080808080;
      fields += (eight & kEvenBytes) + (eight >> 8 & kEvenBytes);
    }
    fields += fields >> 32;
    return {static_cast<int>(fields & 0xFFFF) - 64 * Count, static_cast<int>(fields >> 16 & 0xFFFF) - 64 * Count};
  }
};

}  // namespace weir::cpu

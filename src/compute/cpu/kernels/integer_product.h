// Products with quantised weights. Integer sums are exact, and every token applies the floating-point scales block by
// block in one order, so it does not matter which tile a token falls in.
#pragma once

#include "compute/cpu/kernels/float_product.h"
#include "compute/cpu/kernels/integer_inputs.h"
#include "compute/cpu/kernels/integer_panel.h"

namespace weir::cpu {

template <typename Set, WeightType Type>
class IntegerProduct {
 public:
  using Packed = PackedBlock<Set, Type>;
  using Input = InputSpan<Set, Type>;

  static void multiply(const PanelProduct& product) {
    constexpr int kTile = Set::kIntegerTile;
    // Unpacking into the cache pays once several tiles share it.
    const int shared = product.tokens >= 2 * kTile ? product.tokens / kTile * kTile : 0;
    for (int span = 0; span < count_spans(product.columns); ++span) {
      const Packed* blocks = reinterpret_cast<const Packed*>(product.panel) + span * Plan::kSpanBlocks;
      if (shared > 0) multiply_shared(product, span, shared, blocks);
      for (int token = shared; token < product.tokens; token += kTile) {
        V::template with_constant<kTile>(product.tokens - token,
                                         [&](auto tokens) { multiply_tile<tokens>(product, span, token, blocks); });
      }
    }
  }

 private:
  using V = Vectors<Set>;
  using Plan = IntegerPlan<Set, Type>;
  using Floats = typename Set::Floats;
  using Words = typename Set::Words;
  using Scales = BlockScales<Set, Type>;
  static constexpr BlockFormat kFormat = Plan::kFormat;

  struct Unpacked {
    Words words[Packed::kUnits][kUnitWords][V::kPanelVectors];
    Scales scales;

    WEIR_INLINE Words codes(int unit, int index, int vector) const { return words[unit][index][vector]; }
  };

  static void multiply_shared(const PanelProduct& product, int span, int tokens, const Packed* blocks) {
    Unpacked unpacked[Plan::kSpanBlocks];
    const int count = span_columns(span, product.columns) / kFormat.values;
    for (int block = 0; block < count; ++block) {
      blocks[block].unpack_scales(unpacked[block].scales);
      for (int unit = 0; unit < Packed::kUnits; ++unit) {
        WEIR_UNROLL for (int index = 0; index < kUnitWords; ++index) {
          WEIR_UNROLL for (int vector = 0; vector < V::kPanelVectors; ++vector) {
            unpacked[block].words[unit][index][vector] = blocks[block].codes(unit, index, vector);
          }
        }
      }
    }
    // The next span arrives from memory a few lines a tile, behind the arithmetic.
    const char* next = reinterpret_cast<const char*>(blocks + count);
    const int lines = sizeof(Packed) * Plan::kSpanBlocks / kCacheLine * Set::kIntegerTile / tokens + 1;
    for (int token = 0; token < tokens; token += Set::kIntegerTile) {
      for (int line = 0; line < lines; ++line, next += kCacheLine) __builtin_prefetch(next, 0, 2);
      multiply_tile<Set::kIntegerTile>(product, span, token, unpacked);
    }
  }

  // `Source` is Packed or Unpacked.
  template <int Tokens, typename Source>
  [[gnu::noinline]] static void multiply_tile(const PanelProduct& product, int span, int first_token,
                                              const Source* blocks) {
    const Input* inputs = reinterpret_cast<const Input*>(product.inputs) + span * product.tokens + first_token;
    const int count = Plan::kSpanBlocks == 1 ? 1 : span_columns(span, product.columns) / kFormat.values;
    PanelSums<Set, Tokens> sums;
    if constexpr (Plan::kSpanBlocks > 1) sums.resume(product, span, first_token);
    for (int block = 0; block < count; ++block) {
      Scales own_scales;
      const Scales& scales = scales_of(blocks[block], own_scales);
      Words totals[Tokens][V::kPanelVectors]{};
#pragma GCC unroll 1
      for (int unit = 0; unit < Packed::kUnits; ++unit) {
        if constexpr (std::is_same_v<Source, Packed>) prefetch(blocks[block], unit);
        add_unit(blocks[block], scales, unit, inputs, block * Packed::kUnits + unit, totals);
      }
      // As late as possible, while registers are scarce.
      if constexpr (Plan::kSpanBlocks == 1) sums.resume(product, span, first_token);
      add_block(scales, totals, inputs, block, sums);
    }
    sums.suspend(product, span, first_token);
  }

  WEIR_INLINE static const Scales& scales_of(const Unpacked& block, Scales& /*storage*/) { return block.scales; }
  WEIR_INLINE static const Scales& scales_of(const Packed& block, Scales& storage) {
    block.unpack_scales(storage);
    return storage;
  }

  WEIR_INLINE static void prefetch(const Packed& block, int unit) {
    constexpr int kUnitBytes = sizeof(Packed) / Packed::kUnits;
    const char* ahead = reinterpret_cast<const char*>(&block) + unit * kUnitBytes + kPrefetchBytes;
    WEIR_UNROLL for (int byte = 0; byte < kUnitBytes; byte += kCacheLine) __builtin_prefetch(ahead + byte);
  }

  // Adds the integer products of one unit, which is number `input_unit` of the span.
  template <int Tokens, typename Source>
  WEIR_INLINE static void add_unit(const Source& block, const Scales& scales, int unit, const Input* inputs,
                                   int input_unit, Words (&totals)[Tokens][V::kPanelVectors]) {
    constexpr int kRuns = kUnitValues / Plan::kRun;
    constexpr int kSteps = kUnitWords / kRuns;
    WEIR_UNROLL for (int run = 0; run < kRuns; ++run) {
      const int group = unit * (kUnitValues / kFormat.group) + run * Plan::kRun / kFormat.group;
      Words sums[Tokens][V::kPanelVectors];
      WEIR_UNROLL for (int step = 0; step < kSteps; ++step) {
        const int index = run * kSteps + step;
        const Words codes[]{block.codes(unit, index, 0), block.codes(unit, index, 1)};
        WEIR_UNROLL for (int token = 0; token < Tokens; ++token) {
          const int8_t* sixteen = inputs[token].codes + input_unit * kUnitValues + index / 4 * 16;
          // A sum begins and ends within the steps. Loops of their own make GCC keep all sums in memory.
          WEIR_UNROLL for (int vector = 0; vector < V::kPanelVectors; ++vector) {
            const Words before = step > 0 ? sums[token][vector] : start(inputs[token], input_unit * kRuns + run);
            Words sum = accumulate(before, codes[vector], sixteen, index % 4);
            Set::pin(sum);
            sums[token][vector] = sum;
            if (step + 1 == kSteps) totals[token][vector] += times_group_scale(sum, scales.groups[group][vector]);
          }
        }
      }
    }
  }

  WEIR_INLINE static Words start(const Input& input, int run) {
    return Plan::kZero != 0 ? V::broadcast_word(input.starts + run) : Words{};
  }

  // Every lane meets the same four inputs: word `word` of sixteen.
  WEIR_INLINE static Words accumulate(Words sums, Words codes, const int8_t* sixteen, int word) {
    if constexpr (requires { Set::accumulate_by_lane; }) {
      return Set::accumulate_by_lane(sums, codes, V::load_words(sixteen), word);
    } else if constexpr (Plan::kSigned) {
      return Set::accumulate_signed(sums, codes, V::broadcast_word(sixteen + 4 * word));
    } else {
      return Set::accumulate(sums, codes, V::broadcast_word(sixteen + 4 * word));
    }
  }

  WEIR_INLINE static Words times_group_scale(Words sums, const Words& scale) {
    if constexpr (Plan::kNarrow) {
      return Set::widen(sums, Plan::kBlockGroups > 1 ? scale : Words{} + 0x00010001);
    } else {
      return Plan::kBlockGroups > 1 ? sums * scale : sums;
    }
  }

  template <int Tokens>
  WEIR_INLINE static void add_block(const Scales& scales, const Words (&totals)[Tokens][V::kPanelVectors],
                                    const Input* inputs, int block, PanelSums<Set, Tokens>& sums) {
    sums.for_each([&](int token, int vector) {
      Floats& sum = sums.values[token][vector];
      sum = Set::multiply_add(V::to_floats(totals[token][vector]), scales.block[vector] * inputs[token].scales[block],
                              sum);
    });
    if constexpr (kFormat.has_minimum) {
#pragma GCC unroll 1
      for (int group = 0; group < Plan::kBlockGroups; ++group) {
        sums.for_each([&](int token, int vector) {
          Floats& sum = sums.values[token][vector];
          const float negated_sum = inputs[token].negated_sums[block * Plan::kBlockGroups + group];
          sum = Set::multiply_add(scales.minimums[group][vector], V::all(negated_sum), sum);
        });
      }
    }
  }
};

}  // namespace weir::cpu

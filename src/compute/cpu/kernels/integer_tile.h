// One span of quantised weights times a few tokens. Integer sums are exact, and every token applies the floating-point
// scales block by block in one order, so it does not matter which tile a token falls in.
#pragma once

#include "compute/cpu/kernels/integer_inputs.h"
#include "compute/cpu/kernels/integer_panel.h"
#include "compute/cpu/kernels/lookahead.h"

namespace weir::cpu {

template <typename Set, SumShape Shape>
class IntegerTile {
 public:
  using Input = InputSpan<Set, Shape>;
  using Unpacked = UnpackedBlock<Set, Shape>;
  static constexpr int kSpanBlocks = kSpanColumns / Shape.values;
  static constexpr int kUnits = Shape.values / kUnitValues;

  // `Source` is Unpacked, or a PackedBlock of this shape. `ahead` takes a step for each unit.
  template <int Tokens, typename Source>
  [[gnu::noinline]] static void multiply(const PanelProduct& product, int span, int first_token, const Source* blocks,
                                         Lookahead ahead) {
    const Input* inputs = reinterpret_cast<const Input*>(product.inputs) + span * product.tokens + first_token;
    const int count = kSpanBlocks == 1 ? 1 : span_columns(span, product.columns) / Shape.values;
    PanelSums<Set, Tokens> sums;
    if constexpr (kSpanBlocks > 1) sums.resume(product, span, first_token);
    for (int block = 0; block < count; ++block) {
      Scales own_scales;
      const Scales& scales = scales_of(blocks[block], own_scales);
      Totals totals[Tokens][V::kPanelVectors]{};
#pragma GCC unroll 1
      for (int unit = 0; unit < kUnits; ++unit) {
        ahead.advance();
        add_unit(blocks[block], scales, unit, inputs, block * kUnits + unit, totals);
      }
      // As late as possible, while registers are scarce.
      if constexpr (kSpanBlocks == 1) sums.resume(product, span, first_token);
      add_block(scales, totals, inputs, block, sums);
    }
    sums.suspend(product, span, first_token);
  }

  // The rest of a token's span, where other instructions have found each block's integer totals. `totals(block,
  // vector)` gives them.
  template <typename BlockTotals>
  WEIR_INLINE static void scale_totals(const PanelProduct& product, int span, int token,
                                       const BlockScales<Set, Shape>* scales, const BlockTotals& totals) {
    const Input* input = reinterpret_cast<const Input*>(product.inputs) + span * product.tokens + token;
    PanelSums<Set, 1> sums;
    sums.resume(product, span, token);
    for (int block = 0; block < span_columns(span, product.columns) / Shape.values; ++block) {
      const Totals found[1][V::kPanelVectors]{{totals(block, 0), totals(block, 1)}};
      add_block(scales[block], found, input, block, sums);
    }
    sums.suspend(product, span, token);
  }

 private:
  using V = Vectors<Set>;
  using Floats = typename Set::Floats;
  using Words = typename Set::Words;
  using Scales = BlockScales<Set, Shape>;
  using Totals = typename Scales::Factors;
  static constexpr int kGroups = Scales::kGroups;

  WEIR_INLINE static const Scales& scales_of(const Unpacked& block, Scales& /*storage*/) { return block.scales; }
  template <typename Packed>
  WEIR_INLINE static const Scales& scales_of(const Packed& block, Scales& storage) {
    block.unpack_scales(storage);
    return storage;
  }

  // Adds the integer products of one unit, which is number `input_unit` of the span.
  template <int Tokens, typename Source>
  WEIR_INLINE static void add_unit(const Source& block, const Scales& scales, int unit, const Input* inputs,
                                   int input_unit, Totals (&totals)[Tokens][V::kPanelVectors]) {
    constexpr int kRuns = kUnitValues / Shape.run;
    constexpr int kSteps = kUnitWords / kRuns;
    WEIR_UNROLL for (int run = 0; run < kRuns; ++run) {
      const int group = unit * (kUnitValues / Shape.group) + run * Shape.run / Shape.group;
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
            if (step + 1 == kSteps) add_run(sum, scales.groups[group][vector], totals[token][vector]);
          }
        }
      }
    }
  }

  WEIR_INLINE static Words start(const Input& input, int run) {
    return Shape.has_zero ? V::broadcast_word(input.starts + run) : Words{};
  }

  // Every lane meets the same four inputs: word `word` of sixteen.
  WEIR_INLINE static Words accumulate(Words sums, Words codes, const int8_t* sixteen, int word) {
    if constexpr (requires { Set::accumulate_by_lane; }) {
      return Set::accumulate_by_lane(sums, codes, V::load_words(sixteen), word);
    } else if constexpr (Shape.is_signed) {
      return Set::accumulate_signed(sums, codes, V::broadcast_word(sixteen + 4 * word));
    } else {
      return Set::accumulate(sums, codes, V::broadcast_word(sixteen + 4 * word));
    }
  }

  WEIR_INLINE static void add_run(Words sums, const Totals& group_scale, Totals& totals) {
    if constexpr (Shape.has_float_groups) {
      // Were a group cut into runs, its rounding would depend on the instruction set.
      static_assert(Shape.run == Shape.group);
      if constexpr (Shape.is_narrow) sums = Set::widen(sums, Words{} + 0x00010001);
      totals = Set::multiply_add(V::to_floats(sums), group_scale, totals);
    } else if constexpr (Shape.is_narrow) {
      totals += Set::widen(sums, kGroups > 1 ? group_scale : Words{} + 0x00010001);
    } else {
      totals += kGroups > 1 ? sums * group_scale : sums;
    }
  }

  WEIR_INLINE static Floats as_floats(Totals totals) {
    if constexpr (Shape.has_float_groups) {
      return totals;
    } else {
      return V::to_floats(totals);
    }
  }

  template <int Tokens>
  WEIR_INLINE static void add_block(const Scales& scales, const Totals (&totals)[Tokens][V::kPanelVectors],
                                    const Input* inputs, int block, PanelSums<Set, Tokens>& sums) {
    sums.for_each([&](int token, int vector) {
      Floats& sum = sums.values[token][vector];
      sum =
          Set::multiply_add(as_floats(totals[token][vector]), scales.block[vector] * inputs[token].scales[block], sum);
    });
    if constexpr (Shape.has_minimum) {
#pragma GCC unroll 1
      for (int group = 0; group < kGroups; ++group) {
        sums.for_each([&](int token, int vector) {
          Floats& sum = sums.values[token][vector];
          const float negated_sum = inputs[token].negated_sums[block * kGroups + group];
          sum = Set::multiply_add(scales.minimums[group][vector], V::all(negated_sum), sum);
        });
      }
    }
  }
};

}  // namespace weir::cpu

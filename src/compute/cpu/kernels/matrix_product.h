// Products of many tokens, on instructions that multiply whole matrices of bytes. Those find only each block's integer
// totals, which are exact. IntegerTile then applies the scales, so the bits are those of every other product.
//
// `Set::Matrices<Shape>` exists for as long as a product lasts. It has:
//
//   Operand, lay_out(levels, scales, operand)   a block of weights in the order that it reads, from signed bytes
//   multiply(operand, block, codes, stride, totals)   by Set::kMatrixTokens rows of codes -> [tokens, 2]
#pragma once

#include <utility>

#include "compute/cpu/kernels/integer_tile.h"

namespace weir::cpu {

template <typename Set, SumShape Shape>
class MatrixSpan {
 public:
  using Words = typename Set::Words;
  using Matrices = typename Set::template Matrices<Shape>;
  using Tile = IntegerTile<Set, Shape>;

  typename Matrices::Operand operands[Tile::kSpanBlocks];
  BlockScales<Set, Shape> scales[Tile::kSpanBlocks];

  // There are at least kMatrixTokens. `ahead` takes a step for each tile.
  [[gnu::noinline]] void multiply(const PanelProduct& product, int span, Lookahead ahead) const {
    constexpr int kTokens = Set::kMatrixTokens;
    const auto* inputs = reinterpret_cast<const typename Tile::Input*>(product.inputs) + span * product.tokens;
    for (int token = 0; token < product.tokens;) {
      ahead.advance();
      // A short last tile starts early, and repeats some totals that are not used.
      const int first = token + kTokens <= product.tokens ? token : product.tokens - kTokens;
      Words totals[Tile::kSpanBlocks][2 * kTokens];
      for (int block = 0; block < span_columns(span, product.columns) / Shape.values; ++block) {
        Matrices::multiply(operands[block], block, inputs[first].codes + block * Shape.values, sizeof *inputs,
                           totals[block]);
      }
      for (; token < first + kTokens; ++token) {
        Tile::scale_totals(product, span, token, scales,
                           [&](int block, int vector) { return totals[block][2 * (token - first) + vector]; });
      }
    }
  }
};

template <typename Set, WeightType Type>
class MatrixProduct {
 public:
  static void multiply(const PanelProduct& product) {
    [[maybe_unused]] const Matrices in_use;
    const auto* blocks = reinterpret_cast<const Packed*>(product.panel);
    const int tiles = (product.tokens + Set::kMatrixTokens - 1) / Set::kMatrixTokens;
    Span laid_out;
    for (int span = 0; span < count_spans(product.columns); ++span, blocks += Span::Tile::kSpanBlocks) {
      for (int block = 0; block < span_columns(span, product.columns) / Plan::kFormat.values; ++block)
        lay_out(blocks[block], laid_out.scales[block], laid_out.operands[block]);
      const char* next = reinterpret_cast<const char*>(blocks) + kSpanBytes + kPrefetchBytes;
      laid_out.multiply(product, span, {next, (kSpanBytes + tiles - 1) / tiles});
    }
  }

 private:
  using Plan = IntegerPlan<Set, Type>;
  using Packed = PackedBlock<Set, Type>;
  using Span = MatrixSpan<Set, Plan::kShape>;
  using Matrices = typename Span::Matrices;
  static constexpr int kSpanBytes = sizeof(Packed) * Span::Tile::kSpanBlocks;
  static_assert(!Plan::kNarrow);

  static void lay_out(const Packed& block, typename Packed::Scales& scales, typename Matrices::Operand& operand) {
    block.unpack_scales(scales);
    typename Set::Words levels[Plan::kFormat.values / 4][2];
    for (int unit = 0; unit < Span::Tile::kUnits; ++unit) {
      WEIR_UNROLL for (int index = 0; index < kUnitWords; ++index) {
        WEIR_UNROLL for (int vector = 0; vector < 2; ++vector) {
          const auto codes = block.codes(unit, index, vector);
          levels[unit * kUnitWords + index][vector] =
              Plan::kSigned ? codes : (codes + (128 - Plan::kZero) * 0x01010101U) ^ 0x80808080;
        }
      }
    }
    Matrices::lay_out(levels, scales, operand);
  }
};

template <typename Set, WeightType Type>
constexpr void (*matrix_product())(const PanelProduct&) {
  constexpr BlockFormat kFormat = block_format(Type);
  if constexpr (kFormat.values == 1 || kFormat.float8_scales || runs_compact(Type, false)) {
    return nullptr;
  } else {
    return MatrixProduct<Set, wide_twin(Type)>::multiply;
  }
}

template <typename Set, int... Types>
constexpr MatrixUnit make_matrix_unit(const char* name, std::integer_sequence<int, Types...> /*types*/) {
  return {name, Set::kMatrixTokens, {matrix_product<Set, static_cast<WeightType>(Types)>()...}};
}

template <typename Set>
constexpr MatrixUnit make_matrix_unit(const char* name) {
  return make_matrix_unit<Set>(name, std::make_integer_sequence<int, kWeightTypeCount>{});
}

}  // namespace weir::cpu

// A product walks along its panel a span of columns at a time, and takes each span past all tokens, a tile at a time.
// This carries the sums from one span to the next.
#pragma once

#include "compute/cpu/kernels.h"
#include "compute/cpu/kernels/vectors.h"

namespace weir::cpu {

inline constexpr int kSpanColumns = 256;

WEIR_INLINE constexpr int count_spans(int columns) { return (columns + kSpanColumns - 1) / kSpanColumns; }

WEIR_INLINE constexpr int span_columns(int span, int columns) {
  const int left = columns - span * kSpanColumns;
  return left < kSpanColumns ? left : kSpanColumns;
}

template <typename Set, int Tokens>
struct PanelSums {
  using V = Vectors<Set>;
  typename Set::Floats values[Tokens][V::kPanelVectors];

  WEIR_INLINE void clear() {
    for_each([&](int token, int vector) { values[token][vector] = V::all(0); });
  }

  WEIR_INLINE void resume(const PanelProduct& product, int span, int first_token) {
    const float* from = product.sums + first_token * V::kPanelRows;
    for_each([&](int token, int vector) {
      values[token][vector] = span == 0 ? V::all(0) : V::load(from + token * V::kPanelRows + vector * V::kLanes);
    });
  }

  WEIR_INLINE void suspend(const PanelProduct& product, int span, int first_token) {
    const bool last = (span + 1) * kSpanColumns >= product.columns;
    if (last && product.factors != nullptr) {
      const float* factors = product.factors + first_token * V::kPanelRows;
      for_each([&](int token, int vector) {
        values[token][vector] *= V::load(factors + token * V::kPanelRows + vector * V::kLanes);
      });
    }
    const size_t stride = last ? product.output_stride : V::kPanelRows;
    float* to = (last ? product.output : product.sums) + first_token * stride;
    for_each([&](int token, int vector) { V::store(values[token][vector], to + token * stride + vector * V::kLanes); });
  }

  // For attention, whose outputs carry the sums from one page to the next.
  WEIR_INLINE void load(const Attended* outputs, int column, bool fresh) {
    for_each([&](int token, int vector) {
      values[token][vector] = fresh ? V::all(0) : V::load(outputs[token].values + column + vector * V::kLanes);
    });
  }

  WEIR_INLINE void store(const Attended* outputs, int column) const {
    for_each([&](int token, int vector) {
      V::store(values[token][vector], outputs[token].values + column + vector * V::kLanes);
    });
  }

  template <typename Body>
  WEIR_INLINE static void for_each(const Body& body) {
    WEIR_UNROLL for (int token = 0; token < Tokens; ++token) {
      WEIR_UNROLL for (int vector = 0; vector < V::kPanelVectors; ++vector) body(token, vector);
    }
  }
};

}  // namespace weir::cpu

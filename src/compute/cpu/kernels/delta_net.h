// A head's state S is stored as [value strips, key_size, kStrip]. Its columns are independent, so one strip goes
// through all the tokens while it is in the first-level cache.
#pragma once

#include "compute/cpu/kernels/rows.h"

namespace weir::cpu {

template <typename Set>
class DeltaNetKernels {
 public:
  static void convolve(const float* const* inputs, const float* weights, size_t stride, int taps, int count,
                       float* output) {
    for (int start = 0; start < count; start += kStrip) {
      Floats sums[V::kStripVectors]{};
      for (int tap = 0; tap < taps; ++tap) {
        for_strip([&](int part, int i) {
          sums[part] = Set::multiply_add(V::load(inputs[tap] + start + i), V::load(weights + tap * stride + start + i),
                                         sums[part]);
        });
      }
      for_strip([&](int part, int i) { V::store(V::times_sigmoid(sums[part], sums[part]), output + start + i); });
    }
  }

  static void delta_steps(const DeltaSteps& steps) {
    for (int column = 0; column < steps.value_size; column += kStrip) {
      const float* before = steps.before + column * steps.key_size;
      float* after = steps.after + column * steps.key_size;
      for (int token = 0; token < steps.tokens; ++token) step(steps, token, column, token == 0 ? before : after, after);
    }
  }

 private:
  using V = Vectors<Set>;
  using Floats = typename Set::Floats;

  template <typename Body>
  WEIR_INLINE static void for_strip(const Body& body) {
    WEIR_UNROLL for (int part = 0; part < V::kStripVectors; ++part) body(part, part * V::kLanes);
  }

  // With change = strength * (v - decay * Sᵀk), the new state is decay * S + k changeᵀ. The output, its transpose times
  // q, is decay * Sᵀq + (k·q) change, so both products come from one pass over the old state.
  WEIR_INLINE static void step(const DeltaSteps& steps, int token, int column, const float* before, float* after) {
    const int key_size = steps.key_size;
    const float* query = steps.queries + token * key_size;
    const float* key = steps.keys + token * key_size;
    Floats by_key[V::kStripVectors]{};
    Floats by_query[V::kStripVectors]{};
    for (int row = 0; row < key_size; ++row) {
      for_strip([&](int part, int i) {
        const Floats state = V::load(before + row * kStrip + i);
        by_key[part] = Set::multiply_add(state, V::all(key[row]), by_key[part]);
        by_query[part] = Set::multiply_add(state, V::all(query[row]), by_query[part]);
      });
    }

    const float decay = steps.decays[token];
    const float overlap = RowKernels<Set>::dot(key, query, key_size);
    float* values = steps.values + token * steps.value_size + column;
    Floats changes[V::kStripVectors];
    for_strip([&](int part, int i) {
      changes[part] = (V::load(values + i) - by_key[part] * decay) * steps.strengths[token];
      V::store(Set::multiply_add(changes[part], V::all(overlap), by_query[part] * decay), values + i);
    });

    for (int row = 0; row < key_size; ++row) {
      const Floats factor = V::all(key[row]);
      for_strip([&](int part, int i) {
        V::store(Set::multiply_add(changes[part], factor, V::load(before + row * kStrip + i) * decay),
                 after + row * kStrip + i);
      });
    }
  }
};

}  // namespace weir::cpu

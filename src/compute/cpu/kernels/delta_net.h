// A head's state S is stored as [value strips, key_size, kStrip]. Its columns are independent, so one strip goes
// through all the tokens while it is in the first-level cache.
#pragma once

#include "compute/cpu/kernels.h"
#include "compute/cpu/kernels/vectors.h"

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

  // With change = strength * (v - decay * Sᵀk), the new state is decay * S + k changeᵀ. The output, its transpose times
  // q, is decay * Sᵀq + (k·q) change. So one pass over the state applies a token's change and makes both products for
  // the next token.
  static void delta_steps(const DeltaSteps& steps) {
    for (int column = 0; column < steps.value_size; column += kStrip) {
      const float* const before = steps.before + column * steps.key_size;
      float* const after = steps.after + column * steps.key_size;
      Strip changes;
      pass<false, true>(steps, 0, column, before, after, changes);
      for (int token = 1; token < steps.tokens; ++token)
        pass<true, true>(steps, token, column, token == 1 ? before : after, after, changes);
      pass<true, false>(steps, steps.tokens, column, steps.tokens == 1 ? before : after, after, changes);
    }
  }

 private:
  using V = Vectors<Set>;
  using Floats = typename Set::Floats;
  using Strip = Floats[V::kStripVectors];

  template <typename Body>
  WEIR_INLINE static void for_strip(const Body& body) {
    WEIR_UNROLL for (int part = 0; part < V::kStripVectors; ++part) body(part, part * V::kLanes);
  }

  // `Applies` the changes of the token before `token`, and `Reads` for `token` its output and its changes.
  template <bool Applies, bool Reads>
  WEIR_INLINE static void pass(const DeltaSteps& steps, int token, int column, const float* before, float* after,
                               Strip& changes) {
    const int key_size = steps.key_size;
    const float* const query = steps.queries + token * key_size;
    const float* const key = steps.keys + token * key_size;
    const float last_decay = Applies ? steps.decays[token - 1] : 0;
    Strip by_key{};
    Strip by_query{};
    for (int row = 0; row < key_size; ++row) {
      // The state comes from memory. The first pass asks for what the second writes, and the last for the next strip.
      for (int i = row * kStrip; i < (row + 1) * kStrip; i += kCacheLine / sizeof(float)) {
        if constexpr (!Applies) __builtin_prefetch(after + i, 1);
        if constexpr (!Reads) __builtin_prefetch(steps.before + (column + kStrip) * key_size + i, 0, 2);
      }
      Strip state;
      for_strip([&](int part, int i) {
        state[part] = V::load(before + row * kStrip + i);
        if constexpr (Applies)
          state[part] = Set::multiply_add(changes[part], V::all(key[row - key_size]), state[part] * last_decay);
        if constexpr (Reads) {
          by_key[part] = Set::multiply_add(state[part], V::all(key[row]), by_key[part]);
          by_query[part] = Set::multiply_add(state[part], V::all(query[row]), by_query[part]);
        }
      });
      if constexpr (Applies) for_strip([&](int part, int i) { V::store(state[part], after + row * kStrip + i); });
    }

    if constexpr (Reads) {
      const float decay = steps.decays[token];
      float* const values = steps.values + token * steps.value_size + column;
      for_strip([&](int part, int i) {
        changes[part] = (V::load(values + i) - by_key[part] * decay) * steps.strengths[token];
        V::store(Set::multiply_add(changes[part], V::all(steps.overlaps[token]), by_query[part] * decay), values + i);
      });
    }
  }
};

}  // namespace weir::cpu

// The random rotation that precedes quantising a key or a value. It spreads outlier channels over the whole head, so
// that every value is nearly normal, and it keeps dot products.
//
// It is two rounds of fixed random signs and a Walsh-Hadamard transform. After one round, a dominant channel would
// leave all values of one magnitude, which a codebook for normal values fits badly.
#pragma once

#include <utility>

#include "compute/cpu/kernels.h"
#include "compute/cpu/kernels/vectors.h"
#include "compute/scrambling_signs.h"

namespace weir::cpu {

template <typename Set>
class Scrambling {
 public:
  // `output` may be `x`.
  static void scramble(const float* x, int head_size, float* output) {
    multiply(x, kScramblingSigns.values[0], 1, head_size, output);
    transform(output, head_size);
    multiply(output, kScramblingSigns.values[1], inverse_gain(head_size), head_size, output);
    transform(output, head_size);
  }

  static void unscramble(float* x, int head_size) {
    transform(x, head_size);
    multiply(x, kScramblingSigns.values[1], inverse_gain(head_size), head_size, x);
    transform(x, head_size);
    multiply(x, kScramblingSigns.values[0], 1, head_size, x);
  }

 private:
  using V = Vectors<Set>;
  using Floats = typename Set::Floats;

  // Of both transforms together. It is a power of two, and so exact.
  WEIR_INLINE static float inverse_gain(int head_size) { return 1 / static_cast<float>(rotation_size(head_size)); }

  WEIR_INLINE static void multiply(const float* x, const float* signs, float factor, int count, float* output) {
    for (int i = 0; i < count; i += V::kLanes) V::store(V::load(x + i) * V::load(signs + i) * factor, output + i);
  }

  template <int Stride, int... Lanes>
  WEIR_INLINE static Floats transform_lanes(Floats x, std::integer_sequence<int, Lanes...> lanes) {
    if constexpr (Stride < V::kLanes) {
      const Floats partners = __builtin_shufflevector(x, x, (Lanes ^ Stride)...);
      const Floats signs{((Lanes & Stride) != 0 ? -1.0F : 1.0F)...};
      return transform_lanes<2 * Stride>(partners + x * signs, lanes);
    } else {
      return x;
    }
  }

  static void transform(float* x, int head_size) {
    for (int i = 0; i < head_size; i += V::kLanes)
      V::store(transform_lanes<1>(V::load(x + i), std::make_integer_sequence<int, V::kLanes>{}), x + i);
    for (int stride = V::kLanes; stride < rotation_size(head_size); stride *= 2) {
      for (float* first = x; first < x + head_size; first += 2 * stride) {
        for (int i = 0; i < stride; i += V::kLanes) {
          const Floats low = V::load(first + i);
          const Floats high = V::load(first + stride + i);
          V::store(low + high, first + i);
          V::store(low - high, first + stride + i);
        }
      }
    }
  }
};

}  // namespace weir::cpu

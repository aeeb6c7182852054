// Loops that do nothing but read, or nothing but multiply, to find the machine's limits.
#pragma once

#include "compute/cpu/kernels/vectors.h"

namespace weir::cpu {

template <typename Set>
struct ProbeKernels {
  using V = Vectors<Set>;
  using Words = typename Set::Words;

  // Reads from `Streams` distant places in turn. `count` is a multiple of Streams * kCacheLine.
  template <int Streams>
  static uint32_t stream(const std::byte* bytes, size_t count) {
    constexpr size_t kAheadBytes = 4096 / Streams;
    Words sum{};
    for (const std::byte* first = bytes; first < bytes + count / Streams; first += kCacheLine) {
      WEIR_UNROLL for (int stream = 0; stream < Streams; ++stream) {
        const std::byte* line = first + count / Streams * stream;
        __builtin_prefetch(line + kAheadBytes);
        WEIR_UNROLL for (size_t i = 0; i < kCacheLine; i += sizeof sum) sum += V::load_words(line + i);
      }
    }
    return V::largest(sum);
  }

  static uint32_t multiply_add_in_registers(size_t multiply_adds) {
    constexpr int kChains = 12;
    Words sums[kChains]{};
    Words operand = Words{} + 1;
    for (size_t done = 0; done < multiply_adds; done += kChains * sizeof(Words)) {
      WEIR_UNROLL for (Words& sum : sums) {
        Set::pin(operand);
        sum = Set::accumulate(sum, operand, operand);
        Set::pin(sum);
      }
    }
    return V::largest(sums[0]);
  }
};

}  // namespace weir::cpu

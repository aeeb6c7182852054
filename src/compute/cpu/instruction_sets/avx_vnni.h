// The includer supplies the dot product: the compiler's, or SIMDe's in the tests.
#pragma once

#include "compute/cpu/instruction_sets/avx256.h"

namespace weir::cpu {

struct AvxVnni : Avx256 {
  static constexpr bool kNarrowSums = false;
  static constexpr bool kSevenBitCodes = false;

  static Words accumulate(Words sums, Words codes, Words inputs) {
    return words(_mm256_dpbusd_avx_epi32(raw(sums), raw(codes), raw(inputs)));
  }
};

}  // namespace weir::cpu

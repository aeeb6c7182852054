// The AVX-512 kernels on any processor, through SIMDe, and AMX's through a model of its instructions.

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/f16c.h>

#include <array>
#include <bit>

// SIMDe 0.7 lacks three conversions. Each is its 256-bit form on both halves.
namespace {

template <typename Result, typename Half, typename Argument, typename Convert>
Result on_both_halves(Argument argument, const Convert& convert) {
  const auto halves = std::bit_cast<std::array<Half, 2>>(argument);
  return std::bit_cast<Result>(std::array{convert(halves[0]), convert(halves[1])});
}

}  // namespace

#undef _mm512_cvtepu16_epi32
#undef _mm512_cvtph_ps
#undef _mm512_cvtps_ph
// NOLINTBEGIN(bugprone-reserved-identifier)
#define _mm512_cvtepu16_epi32(x) \
  on_both_halves<simde__m512i, simde__m128i>(x, [](simde__m128i half) { return simde_mm256_cvtepu16_epi32(half); })
#define _mm512_cvtph_ps(x) \
  on_both_halves<simde__m512, simde__m128i>(x, [](simde__m128i half) { return simde_mm256_cvtph_ps(half); })
#define _mm512_cvtps_ph(x, rounding) \
  on_both_halves<simde__m256i, simde__m256>(x, [](simde__m256 half) { return simde_mm256_cvtps_ph(half, rounding); })
// NOLINTEND(bugprone-reserved-identifier)

#include "compute/cpu/instruction_sets/avx512.h"
#include "compute/cpu/kernels/table.h"
#include "compute/modelled_tiles.h"

namespace weir {
namespace {

struct EmulatedAvx512 : cpu::Avx512 {
  // SIMDe's fallback rounds twice.
  static Floats multiply_add(Floats a, Floats b, Floats c) {
    for (int lane = 0; lane < kLanes; ++lane) c[lane] = __builtin_fmaf(a[lane], b[lane], c[lane]);
    return c;
  }

  // There is no register of this width.
  static void pin(Words& /*value*/) {}
};

}  // namespace

extern const cpu::Kernels kEmulatedAvx512Kernels = cpu::make_kernels<EmulatedAvx512>("AVX-512 through SIMDe");
extern const cpu::MatrixUnit kModelledAmxUnit = cpu::make_matrix_unit<cpu::Amx<EmulatedAvx512, ModelledTiles>>("AMX");

}  // namespace weir

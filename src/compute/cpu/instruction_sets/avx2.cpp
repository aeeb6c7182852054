#include "compute/cpu/instruction_sets/avx256.h"
#include "compute/cpu/kernels/table.h"

namespace weir::cpu {
namespace {

struct Avx2 : Avx256 {
  static constexpr bool kNarrowSums = true;
  static constexpr bool kSevenBitCodes = true;

  // The 16-bit sums may wrap around, so long as the final ones fit.
  static Words accumulate(Words sums, Words codes, Words inputs) {
    return words(_mm256_add_epi16(raw(sums), _mm256_maddubs_epi16(raw(codes), raw(inputs))));
  }

  // For weights that fill a signed byte, whose products fit only 32-bit sums. Their signs move to the inputs.
  static Words accumulate_signed(Words sums, Words levels, Words inputs) {
    const __m256i pairs =
        _mm256_maddubs_epi16(_mm256_abs_epi8(raw(levels)), _mm256_sign_epi8(raw(inputs), raw(levels)));
    return sums + widen(words(pairs), Words{} + 0x00010001);
  }

  // Puts each lane's low 16 bits in both its halves.
  static Words double_up(Words values) {
    const __m256i order = _mm256_setr_epi32(0x01000100, 0x05040504, 0x09080908, 0x0D0C0D0C,  //
                                            0x01000100, 0x05040504, 0x09080908, 0x0D0C0D0C);
    return words(_mm256_shuffle_epi8(raw(values), order));
  }

  // Each lane's two 16-bit sums, times a factor from double_up(), as one of 32 bits.
  static Words widen(Words sums, Words factors) { return words(_mm256_madd_epi16(raw(sums), raw(factors))); }
};

}  // namespace

constexpr Kernels kAvx2Kernels = make_kernels<Avx2>("AVX2");

}  // namespace weir::cpu

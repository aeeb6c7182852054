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

  // Puts one byte of each lane in both its halves.
  template <bool Signed>
  WEIR_INLINE static Words double_up(Words values, uint32_t byte) {
    const Words sources = (Words{0, 4, 8, 12, 0, 4, 8, 12} + byte) * 0x00010001;
    if constexpr (Signed) return words(_mm256_srai_epi16(raw(shuffle(values, sources << 8)), 8));
    return shuffle(values, sources | 0x80008000);
  }

  static Words shuffle(Words bytes, Words sources) { return words(_mm256_shuffle_epi8(raw(bytes), raw(sources))); }

  // Each lane's two 16-bit sums, times a factor from double_up(), as one of 32 bits.
  static Words widen(Words sums, Words factors) { return words(_mm256_madd_epi16(raw(sums), raw(factors))); }
};

}  // namespace

constexpr Kernels kAvx2Kernels = make_kernels<Avx2>("AVX2");

}  // namespace weir::cpu

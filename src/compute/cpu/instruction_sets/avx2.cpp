// AVX2 with FMA and F16C. scalar.cpp says what each operation means.

#include <immintrin.h>

#include "compute/cpu/kernels/table.h"

namespace weir::cpu {
namespace {

struct Avx2 {
  static constexpr int kLanes = 8;
  using Floats = float __attribute__((vector_size(32)));
  using Words = uint32_t __attribute__((vector_size(32)));
  using Integers = int32_t __attribute__((vector_size(32)));

  static constexpr int kIntegerTile = 4;
  static constexpr int kFloatTile = 6;
  static constexpr bool kNarrowSums = true;

  static __m256i raw(Words words) { return reinterpret_cast<__m256i>(words); }
  static Words words(__m256i raw) { return reinterpret_cast<Words>(raw); }
  static __m128i load_16_bytes(const void* bytes) { return _mm_loadu_si128(static_cast<const __m128i*>(bytes)); }

  static Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }

  static Words load_shorts(const uint16_t* shorts) { return words(_mm256_cvtepu16_epi32(load_16_bytes(shorts))); }
  static Floats load_halves(const uint16_t* halves) { return _mm256_cvtph_ps(load_16_bytes(halves)); }
  static void store_halves(Floats values, uint16_t* halves) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(halves), _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
  }

  static void store_bytes(const Words* values, int8_t* bytes) {
    const __m256i packed = _mm256_packs_epi16(_mm256_packs_epi32(raw(values[0]), raw(values[1])),
                                              _mm256_packs_epi32(raw(values[2]), raw(values[3])));
    // Packing works within each half of a register.
    const __m256i ordered = _mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(bytes), ordered);
  }

  static Words look_up(const uint8_t* table, Words codes) {
    return words(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load_16_bytes(table)), raw(codes)));
  }

  template <int Entries>
  static Floats look_up_floats(const float* table, Words codes) {
    if constexpr (Entries == 4) return _mm256_permutevar_ps(_mm256_loadu_ps(table), raw(codes));
    const __m256 low = _mm256_permutevar8x32_ps(_mm256_loadu_ps(table), raw(codes));
    if constexpr (Entries == 8) return low;
    const __m256 high = _mm256_permutevar8x32_ps(_mm256_loadu_ps(table + 8), raw(codes));
    return _mm256_blendv_ps(low, high, reinterpret_cast<__m256>(codes << 28));
  }

  // The 16-bit sums may wrap around, so long as the final ones fit. Codes are below 128.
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

  static void pin(Words& value) { asm volatile("" : "+x"(value)); }
};

}  // namespace

constexpr Kernels kAvx2Kernels = make_kernels<Avx2>("AVX2");

}  // namespace weir::cpu

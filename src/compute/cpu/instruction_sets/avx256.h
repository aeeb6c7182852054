// What AVX2 and AVX-VNNI share; both have FMA and F16C. scalar.cpp says what each operation means.
#pragma once

#include <immintrin.h>

#include <cstdint>

namespace weir::cpu {

struct Avx256 {
  static constexpr int kLanes = 8;
  using Floats = float __attribute__((vector_size(32)));
  using Words = uint32_t __attribute__((vector_size(32)));
  using Integers = int32_t __attribute__((vector_size(32)));

  static constexpr int kIntegerTile = 4;
  static constexpr int kFloatTile = 6;
  static constexpr int kTableFloats = 8;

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
    return _mm256_permutevar8x32_ps(_mm256_loadu_ps(table), raw(codes));
  }

  static void pin(Words& value) { asm volatile("" : "+x"(value)); }
};

}  // namespace weir::cpu

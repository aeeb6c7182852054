// Arm NEON with dot products. scalar.cpp says what each operation means.
#pragma once

#include <arm_neon.h>

#include "compute/cpu/kernels/vectors.h"

namespace weir::cpu {

struct Neon {
  static constexpr int kLanes = 4;
  using Floats = float __attribute__((vector_size(16)));
  using Words = uint32_t __attribute__((vector_size(16)));
  using Integers = int32_t __attribute__((vector_size(16)));

  // A token of an integer tile takes five of the 32 registers: two sums, two totals and sixteen inputs.
  static constexpr int kIntegerTile = 4;
  static constexpr int kFloatTile = 8;
  static constexpr int kTableFloats = 16;
  static constexpr bool kNarrowSums = false;
  static constexpr bool kSevenBitCodes = true;

  static int8x16_t bytes(Words words) { return vreinterpretq_s8_u32(words); }

  static Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }

  static Words load_shorts(const uint16_t* shorts) { return vmovl_u16(vld1_u16(shorts)); }
  static Floats load_halves(const uint16_t* halves) { return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(halves))); }
  static void store_halves(Floats values, uint16_t* halves) {
    vst1_u16(halves, vreinterpret_u16_f16(vcvt_f16_f32(values)));
  }

  static void store_bytes(const Words* values, int8_t* output) {
    const auto low_halves = [](Words a, Words b) {
      return vreinterpretq_s8_u16(vuzp1q_u16(vreinterpretq_u16_u32(a), vreinterpretq_u16_u32(b)));
    };
    for (int half = 0; half < 2; ++half, values += 4, output += 16)
      vst1q_s8(output, vuzp1q_s8(low_halves(values[0], values[1]), low_halves(values[2], values[3])));
  }

  static Words look_up(const uint8_t* table, Words codes) {
    return vreinterpretq_u32_u8(vqtbl1q_u8(vld1q_u8(table), vreinterpretq_u8_u32(codes)));
  }

  template <int Entries>
  static Floats look_up_floats(const float* table, Words codes) {
    const auto part = [&](int index) { return vreinterpretq_u8_f32(vld1q_f32(table + 4 * index)); };
    const uint8x16_t places = vreinterpretq_u8_u32((codes & (Entries - 1)) * 0x04040404 + 0x03020100);
    if constexpr (Entries == 4) return vreinterpretq_f32_u8(vqtbl1q_u8(part(0), places));
    if constexpr (Entries == 8) return vreinterpretq_f32_u8(vqtbl2q_u8({part(0), part(1)}, places));
    return vreinterpretq_f32_u8(vqtbl4q_u8({part(0), part(1), part(2), part(3)}, places));
  }

  static Words accumulate(Words sums, Words codes, Words inputs) {
    return vreinterpretq_u32_s32(vdotq_s32(vreinterpretq_s32_u32(sums), bytes(codes), bytes(inputs)));
  }

  // With one lane of `inputs` for all, which saves three loads in four. The codes are signed.
  WEIR_INLINE static Words accumulate_by_lane(Words sums, Words codes, Words inputs, int lane) {
    const int32x4_t before = vreinterpretq_s32_u32(sums);
    switch (lane) {
      case 0: return vreinterpretq_u32_s32(vdotq_laneq_s32(before, bytes(codes), bytes(inputs), 0));
      case 1: return vreinterpretq_u32_s32(vdotq_laneq_s32(before, bytes(codes), bytes(inputs), 1));
      case 2: return vreinterpretq_u32_s32(vdotq_laneq_s32(before, bytes(codes), bytes(inputs), 2));
      default: return vreinterpretq_u32_s32(vdotq_laneq_s32(before, bytes(codes), bytes(inputs), 3));
    }
  }

  static void pin(Words& value) { asm volatile("" : "+w"(value)); }
};

}  // namespace weir::cpu

// Every quantised type is read into one form, from which both dequantising and repacking work:
//
//   value[i] = scale * group_scales[i / group] * level(codes[i]) - minimum * group_minimums[i / group]
//
// where level(code) is `code - zero`, or an entry of the type's table. Types with blocks of 32 have one group, whose
// scale and minimum are 1.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "compute/half.h"
#include "compute/weights.h"

namespace weir {

using LevelTable = std::array<int8_t, 16>;
inline constexpr LevelTable kNonLinearLevels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
// Twice the values of FP4 (E2M1); the block's scale is halved to match.
inline constexpr LevelTable kFloat4Levels{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

struct BlockFormat {
  int values;
  int bytes;
  int group;      // values that share a group scale
  int code_bits;  // codes are unsigned
  int zero = 0;
  bool has_minimum = false;
  int group_scale_bits = 0;  // 8 is signed; 4 and 6 are unsigned, and hold for the group minimums too
  bool has_table = false;
  LevelTable table{};
  bool exponent_scale = false;  // the scale is a power of two, not an f16
};

constexpr BlockFormat block_format(WeightType type) {
  using enum WeightType;
  switch (type) {
    case q4_0: return {.values = 32, .bytes = 18, .group = 32, .code_bits = 4, .zero = 8};
    case q4_1: return {.values = 32, .bytes = 20, .group = 32, .code_bits = 4, .has_minimum = true};
    case q5_0: return {.values = 32, .bytes = 22, .group = 32, .code_bits = 5, .zero = 16};
    case q5_1: return {.values = 32, .bytes = 24, .group = 32, .code_bits = 5, .has_minimum = true};
    case q8_0: return {.values = 32, .bytes = 34, .group = 32, .code_bits = 8, .zero = 128};
    case q2_k:
      return {.values = 256, .bytes = 84, .group = 16, .code_bits = 2, .has_minimum = true, .group_scale_bits = 4};
    case q3_k: return {.values = 256, .bytes = 110, .group = 16, .code_bits = 3, .zero = 4, .group_scale_bits = 8};
    case q4_k:
      return {.values = 256, .bytes = 144, .group = 32, .code_bits = 4, .has_minimum = true, .group_scale_bits = 6};
    case q5_k:
      return {.values = 256, .bytes = 176, .group = 32, .code_bits = 5, .has_minimum = true, .group_scale_bits = 6};
    case q6_k: return {.values = 256, .bytes = 210, .group = 16, .code_bits = 6, .zero = 32, .group_scale_bits = 8};
    case iq4_nl:
      return {.values = 32, .bytes = 18, .group = 32, .code_bits = 4, .has_table = true, .table = kNonLinearLevels};
    case iq4_xs:
      return {.values = 256,
              .bytes = 136,
              .group = 32,
              .code_bits = 4,
              .group_scale_bits = 8,
              .has_table = true,
              .table = kNonLinearLevels};
    case mxfp4:
      return {.values = 32,
              .bytes = 17,
              .group = 32,
              .code_bits = 4,
              .has_table = true,
              .table = kFloat4Levels,
              .exponent_scale = true};
    case f32: return {.values = 1, .bytes = 4, .group = 1, .code_bits = 32};
    case f16:
    case bf16: break;
  }
  return {.values = 1, .bytes = 2, .group = 1, .code_bits = 16};
}

// Calls `visitor.template operator()<type>()`.
template <int Index = 0, typename Visitor>
decltype(auto) visit_weight_type(WeightType type, const Visitor& visitor) {
  if constexpr (Index + 1 < kWeightTypeCount) {
    if (static_cast<int>(type) != Index) return visit_weight_type<Index + 1>(type, visitor);
  }
  return visitor.template operator()<static_cast<WeightType>(Index)>();
}

// MXFP4's scale: 2^(exponent - 128).
inline float exponent_to_float(uint32_t exponent) {
  return std::bit_cast<float>(exponent < 2 ? 0x00200000U << exponent : (exponent - 1) << 23);
}

template <WeightType Type>
class Block {
 public:
  static constexpr BlockFormat kFormat = block_format(Type);
  static constexpr int kGroups = kFormat.values / kFormat.group;

  uint8_t codes[kFormat.values];
  int8_t group_scales[kGroups];
  uint8_t group_minimums[kGroups];
  uint16_t scale;  // an f16, or MXFP4's exponent
  uint16_t minimum = 0;

  [[gnu::always_inline]] explicit Block(const std::byte* block) {
    using enum WeightType;
    const auto* bytes = reinterpret_cast<const uint8_t*>(block);
    if constexpr (kFormat.values == 32) read_small(bytes);
    if constexpr (Type == q2_k) read_q2_k(bytes);
    if constexpr (Type == q3_k) read_q3_k(bytes);
    if constexpr (Type == q4_k || Type == q5_k) read_q4_k_or_q5_k(bytes);
    if constexpr (Type == q6_k) read_q6_k(bytes);
    if constexpr (Type == iq4_xs) read_iq4_xs(bytes);
  }

  void dequantise(float* values) const {
    const float block_scale = kFormat.exponent_scale ? exponent_to_float(scale) : half_to_float(scale);
    for (int group = 0; group < kGroups; ++group) {
      const float step = block_scale * group_scales[group];
      const float offset = kFormat.has_minimum ? half_to_float(minimum) * group_minimums[group] : 0.0F;
      for (int i = group * kFormat.group; i < (group + 1) * kFormat.group; ++i)
        values[i] = step * (kFormat.has_table ? kFormat.table[codes[i]] : codes[i] - kFormat.zero) - offset;
    }
  }

 private:
  template <typename Value>
  [[gnu::always_inline]] static Value read(const uint8_t* bytes) {
    Value value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
  }

  // Each run of `Run` bytes holds 8 / Bits runs of codes, the first in its lowest bits. They become the bits of `codes`
  // from `Shift` upward.
  template <int Bits, int Run, int Shift = 0>
  [[gnu::always_inline]] void read_codes(const uint8_t* __restrict bytes) {
#pragma GCC unroll 16
    for (int run = 0; run < kFormat.values / Run; ++run) {
      const uint8_t* from = bytes + run / (8 / Bits) * Run;
      for (int i = 0; i < Run; ++i) {
        const uint8_t field = from[i] >> (run % (8 / Bits) * Bits) & ((1 << Bits) - 1);
        codes[run * Run + i] = Shift == 0 ? field : codes[run * Run + i] | field << Shift;
      }
    }
  }

  [[gnu::always_inline]] void read_small(const uint8_t* bytes) {
    group_scales[0] = 1;
    group_minimums[0] = 1;
    scale = kFormat.exponent_scale ? bytes[0] : read<uint16_t>(bytes);
    // These types add their minimum.
    if constexpr (kFormat.has_minimum) minimum = read<uint16_t>(bytes + 2) ^ 0x8000;
    if constexpr (kFormat.code_bits == 8) {
      for (int i = 0; i < 32; ++i) codes[i] = bytes[2 + i] ^ 0x80;
    } else {
      read_codes<4, 16>(bytes + kFormat.bytes - 16);
    }
    if constexpr (kFormat.code_bits == 5) {
      // The product moves bit j of a nibble to bit 4 of byte j.
      const auto fifth_bits = read<uint32_t>(bytes + kFormat.bytes - 20);
      for (int i = 0; i < 32; i += 4) {
        const uint32_t four = read<uint32_t>(codes + i) | ((fifth_bits >> i & 15) * 0x02040810U & 0x10101010U);
        std::memcpy(codes + i, &four, 4);
      }
    }
  }

  [[gnu::always_inline]] void read_q2_k(const uint8_t* bytes) {
    for (int group = 0; group < kGroups; ++group) {
      group_scales[group] = static_cast<int8_t>(bytes[group] & 15);
      group_minimums[group] = bytes[group] >> 4;
    }
    read_codes<2, 32>(bytes + 16);
    scale = read<uint16_t>(bytes + 80);
    minimum = read<uint16_t>(bytes + 82);
  }

  [[gnu::always_inline]] void read_q3_k(const uint8_t* bytes) {
    read_codes<2, 32>(bytes + 32);
    read_codes<1, 32, 2>(bytes);
    for (int group = 0; group < kGroups; ++group) {
      const int low = bytes[96 + group % 8] >> (group / 8 * 4) & 15;
      const int high = bytes[104 + group % 4] >> (group / 4 * 2) & 3;
      group_scales[group] = static_cast<int8_t>((low | high << 4) - 32);
    }
    scale = read<uint16_t>(bytes + 108);
  }

  [[gnu::always_inline]] void read_q4_k_or_q5_k(const uint8_t* bytes) {
    scale = read<uint16_t>(bytes);
    minimum = read<uint16_t>(bytes + 2);
    // Four groups at a time. The last four keep their low bits in `rest`, and their high bits above the first four's.
    const auto scales = read<uint32_t>(bytes + 4);
    const auto minimums = read<uint32_t>(bytes + 8);
    const auto rest = read<uint32_t>(bytes + 12);
    const uint32_t all_scales[]{scales & 0x3F3F3F3F, (rest & 0x0F0F0F0F) | (scales >> 2 & 0x30303030)};
    const uint32_t all_minimums[]{minimums & 0x3F3F3F3F, (rest >> 4 & 0x0F0F0F0F) | (minimums >> 2 & 0x30303030)};
    std::memcpy(group_scales, all_scales, 8);
    std::memcpy(group_minimums, all_minimums, 8);
    read_codes<4, 32>(bytes + kFormat.bytes - 128);
    if constexpr (kFormat.code_bits == 5) read_codes<1, 32, 4>(bytes + 16);
  }

  [[gnu::always_inline]] void read_q6_k(const uint8_t* bytes) {
    read_codes<4, 64>(bytes);
    read_codes<2, 32, 4>(bytes + 128);
    std::memcpy(group_scales, bytes + 192, kGroups);
    scale = read<uint16_t>(bytes + 208);
  }

  [[gnu::always_inline]] void read_iq4_xs(const uint8_t* bytes) {
    scale = read<uint16_t>(bytes);
    const auto high = read<uint16_t>(bytes + 2);
    const auto low = read<uint32_t>(bytes + 4);
    for (int group = 0; group < kGroups; ++group)
      group_scales[group] = static_cast<int8_t>(((low >> group * 4 & 15) | (high >> group * 2 & 3) << 4) - 32);
    read_codes<4, 16>(bytes + 8);
  }
};

}  // namespace weir

// Every quantised type is read into one form, from which both dequantising and repacking work:
//
//   value[i] = unit * scale * group_scales[i / group] * level(codes[i]) - minimum * group_minimums[i / group]
//
// where level(code) is `code - zero`, or an entry of the type's table. Types with blocks of 32 have one group, whose
// scale and minimum are 1.
#pragma once

#include <array>
#include <cstdint>

#include "compute/weights.h"

namespace weir {

using LevelTable = std::array<int8_t, 16>;
inline constexpr LevelTable kNonLinearLevels{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
// Twice the values of FP4 (E2M1); the block's scale is halved to match.
inline constexpr LevelTable kFloat4Levels{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
// In IQ2 and IQ3, a code is a sign bit above the rank of a magnitude.
inline constexpr LevelTable kIq2Levels{8, 25, 43, 0, -8, -25, -43, 0};
inline constexpr LevelTable kIq3XxsLevels{4, 12, 20, 28, 36, 44, 52, 62, -4, -12, -20, -28, -36, -44, -52, -62};
inline constexpr LevelTable kIq3SLevels{1, 3, 5, 7, 9, 11, 13, 15, -1, -3, -5, -7, -9, -11, -13, -15};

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
  float unit = 1;               // a power of two
};

constexpr BlockFormat grid_format(int bytes, int group, int code_bits, const LevelTable& table, float unit) {
  return {.values = 256,
          .bytes = bytes,
          .group = group,
          .code_bits = code_bits,
          .group_scale_bits = 8,
          .has_table = true,
          .table = table,
          .unit = unit};
}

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
    case iq2_xxs: return grid_format(66, 32, 3, kIq2Levels, 0.125F);
    case iq2_xs: return grid_format(74, 16, 3, kIq2Levels, 0.125F);
    case iq2_s: return grid_format(82, 16, 3, kIq2Levels, 0.125F);
    case iq3_xxs: return grid_format(98, 32, 4, kIq3XxsLevels, 0.25F);
    case iq3_s: return grid_format(110, 32, 4, kIq3SLevels, 1);
    case f32: return {.values = 1, .bytes = 4, .group = 1, .code_bits = 32};
    case f16:
    case bf16: break;
  }
  return {.values = 1, .bytes = 2, .group = 1, .code_bits = 16};
}

// Of a block in this form, with 16 bits for its scale and for its minimum.
constexpr int repacked_bytes(const BlockFormat& format) {
  if (format.values == 1) return format.bytes;
  const int scale_bits = 16 + format.values / format.group * format.group_scale_bits;
  return (format.values * format.code_bits + scale_bits * (format.has_minimum ? 2 : 1)) / 8;
}

// Calls `visitor.template operator()<type>()`.
template <int Index = 0, typename Visitor>
decltype(auto) visit_weight_type(WeightType type, const Visitor& visitor) {
  if constexpr (Index + 1 < kWeightTypeCount) {
    if (static_cast<int>(type) != Index) return visit_weight_type<Index + 1>(type, visitor);
  }
  return visitor.template operator()<static_cast<WeightType>(Index)>();
}

}  // namespace weir

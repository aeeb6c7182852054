// A panel of quantised weights is a run of PackedBlocks. Each 32-bit lane belongs to one row and holds four consecutive
// codes, so a product needs no sums across lanes.
#pragma once

#include "compute/cpu/kernels/bit_planes.h"
#include "compute/cpu/kernels/integer_plan.h"

namespace weir::cpu {

// Codes are packed this many at a time: eight words.
inline constexpr int kUnitValues = 32;
inline constexpr int kUnitWords = kUnitValues / 4;

// A block's scales, ready to multiply by.
template <typename Set, WeightType Type>
struct BlockScales {
  static constexpr int kGroups = IntegerPlan<Set, Type>::kBlockGroups;
  static constexpr int kVectors = Vectors<Set>::kPanelVectors;

  typename Set::Floats block[kVectors];
  typename Set::Words groups[kGroups][kVectors];
  typename Set::Floats minimums[kGroups][kVectors];  // of each group, times the block's
};

template <typename Set, WeightType Type>
struct PackedBlock {
  using V = Vectors<Set>;
  using Plan = IntegerPlan<Set, Type>;
  using Words = typename Set::Words;
  static constexpr BlockFormat kFormat = Plan::kFormat;
  static constexpr int kUnits = kFormat.values / kUnitValues;
  // The group scales, then the group minimums, four to a word before packing.
  static constexpr int kGroupWords = Plan::kBlockGroups / 4 * (kFormat.has_minimum ? 2 : 1);
  static constexpr int kPackedGroupWords = kGroupWords * kFormat.group_scale_bits / 8;

  uint16_t scales[kFormat.has_minimum ? 2 : 1][V::kPanelRows];  // and minimums; f16, or bf16 for an exponent
  uint32_t words[kPackedGroupWords + kUnits * kFormat.code_bits][V::kPanelRows];

  static size_t panel_bytes(int columns) {
    static_assert(sizeof(PackedBlock) == size_t{V::kPanelRows} * repacked_bytes(kFormat));
    return sizeof(PackedBlock) * (columns / kFormat.values);
  }

  static void pack(const std::byte* rows, int count, int columns, std::byte* panel) {
    const size_t blocks = columns / kFormat.values;
    for (size_t block = 0; block < blocks; ++block) {
      for (int row = 0; row < V::kPanelRows; ++row) {
        const std::byte* from = rows + ((row < count ? row : count - 1) * blocks + block) * kFormat.bytes;
        reinterpret_cast<PackedBlock*>(panel)[block].set_row(row, Block<Type>(from));
      }
    }
  }

  // Word `index` of a unit, as the instructions take it.
  WEIR_INLINE Words codes(int unit, int index, int vector) const {
    const Words stored = unpack<kFormat.code_bits>(kPackedGroupWords + unit * kFormat.code_bits, index, vector);
    if constexpr (kFormat.has_table) return Set::look_up(kTable.entries, stored);
    return Plan::kSigned ? stored ^ 0x80808080 : stored;
  }

  WEIR_INLINE void unpack_scales(BlockScales<Set, Type>& into) const {
    WEIR_UNROLL for (int vector = 0; vector < V::kPanelVectors; ++vector) {
      const int row = vector * V::kLanes;
      into.block[vector] =
          kFormat.exponent_scale ? V::load_bfloats(scales[0] + row) : Set::load_halves(scales[0] + row);
      if constexpr (kFormat.unit != 1) into.block[vector] *= kFormat.unit;
      WEIR_UNROLL for (int group = 0; group < Plan::kBlockGroups; ++group) {
        if constexpr (Plan::kBlockGroups > 1) into.groups[group][vector] = group_factor(group, vector);
        if constexpr (kFormat.has_minimum) {
          into.minimums[group][vector] = Set::load_halves(scales[1] + row);
          if constexpr (Plan::kBlockGroups > 1)
            into.minimums[group][vector] *= V::to_floats(group_value(Plan::kBlockGroups + group, vector));
        }
      }
    }
  }

 private:
  struct Table {
    uint8_t entries[16];
  };
  static constexpr Table kTable = [] {
    Table table{};
    for (int code = 0; code < 16; ++code) table.entries[code] = kFormat.table[code] + Plan::kZero;
    return table;
  }();

  template <int Bits>
  WEIR_INLINE Words unpack(int first_word, int index, int vector) const {
    return unpack_word<Bits>([&](int i) { return V::load_words(words[first_word + i] + vector * V::kLanes); }, index);
  }

  WEIR_INLINE Words group_value(int index, int vector) const {
    const Words on_top = unpack<kFormat.group_scale_bits>(0, index / 4, vector) << (24 - index % 4 * 8);
    return reinterpret_cast<Words>(reinterpret_cast<typename Set::Integers>(on_top) >> 24);
  }

  WEIR_INLINE Words group_factor(int group, int vector) const {
    if constexpr (Plan::kNarrow) {
      const Words four = unpack<kFormat.group_scale_bits>(0, group / 4, vector);
      return Set::template double_up<kFormat.group_scale_bits == 8>(four, group % 4);
    } else {
      return group_value(group, vector);
    }
  }

  template <int Bits, int Count>
  WEIR_INLINE void set_words(int row, int first_word, const void* bytes) {
    uint32_t plain[Count];
    std::memcpy(plain, bytes, sizeof plain);
    uint32_t packed[Count * Bits / 8]{};
    WEIR_UNROLL for (int index = 0; index < Count; ++index) pack_word<Bits>(plain[index], index, packed);
    WEIR_UNROLL for (int index = 0; index < Count * Bits / 8; ++index) words[first_word + index][row] = packed[index];
  }

  WEIR_INLINE void set_row(int row, const Block<Type>& block) {
    scales[0][row] =
        kFormat.exponent_scale ? std::bit_cast<uint32_t>(exponent_to_float(block.scale)) >> 16 : block.scale;
    if constexpr (kFormat.has_minimum) scales[1][row] = block.minimum;
    if constexpr (Plan::kBlockGroups > 1) {
      uint8_t groups[2 * Plan::kBlockGroups];
      std::memcpy(groups, block.group_scales, Plan::kBlockGroups);
      if constexpr (kFormat.has_minimum)
        std::memcpy(groups + Plan::kBlockGroups, block.group_minimums, Plan::kBlockGroups);
      set_words<kFormat.group_scale_bits, kGroupWords>(row, 0, groups);
    }
    for (int unit = 0; unit < kUnits; ++unit) {
      set_words<kFormat.code_bits, kUnitWords>(row, kPackedGroupWords + unit * kFormat.code_bits,
                                               block.codes + unit * kUnitValues);
    }
  }
};

}  // namespace weir::cpu

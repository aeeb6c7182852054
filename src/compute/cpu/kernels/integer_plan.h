// How an instruction set multiplies the codes of a quantised type by inputs in [-127, 127].
#pragma once

#include <algorithm>

#include "compute/blocks.h"
#include "compute/cpu/kernels/panel_sums.h"

namespace weir::cpu {

template <typename Set, WeightType Type>
struct IntegerPlan {
  static constexpr BlockFormat kFormat = block_format(Type);
  static constexpr int kSpanBlocks = kSpanColumns / kFormat.values;
  static constexpr int kBlockGroups = kFormat.values / kFormat.group;

  // The largest magnitude of a level.
  static constexpr int kLargest = kFormat.has_table   ? -*std::min_element(kFormat.table.begin(), kFormat.table.end())
                                  : kFormat.zero != 0 ? kFormat.zero
                                                      : (1 << kFormat.code_bits) - 1;

  // Levels that fill a byte fit neither seven bits nor narrow sums, and are multiplied with their signs.
  static constexpr bool kSigned = Set::kSevenBitCodes && kLargest >= 64;
  static constexpr bool kNarrow = Set::kNarrowSums && !kSigned;

  // The instructions multiply `level + kZero`, so each sum starts at -kZero times the sum of its inputs.
  static constexpr int kZero = kSigned ? 0 : kFormat.has_table ? kLargest : kFormat.zero;

  // Values in one sum. A narrow sum takes half of them, and must end within 16 bits.
  static constexpr int kRun =
      kNarrow ? std::min<int>(kFormat.group, 2 * std::bit_floor<unsigned>(32767 / (kLargest * 127))) : kFormat.group;
};

}  // namespace weir::cpu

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

  // Narrow sums halve the work, but levels that fill a byte overflow them at once.
  static constexpr bool kNarrow = Set::kNarrowSums && kLargest < 64;
  static constexpr bool kSigned = Set::kNarrowSums && !kNarrow;

  // The instructions multiply `level + kZero`, so each sum starts at -kZero times the sum of its inputs.
  static constexpr int kZero = kSigned ? 0 : kFormat.has_table ? kLargest : kFormat.zero;

  // Values in one sum. A narrow sum takes half of them, and must end within 16 bits.
  static constexpr int kRun = kNarrow && kLargest * 127 * (kFormat.group / 2) > 32767 ? 16 : kFormat.group;
  static_assert(!kNarrow || kLargest * 127 * (kRun / 2) <= 32767);
};

}  // namespace weir::cpu

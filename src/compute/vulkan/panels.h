// Weights are repacked without loss into panels of eight rows, so that neighbouring threads read neighbouring bytes. A
// row is cut into units, and a panel is a series of planes, each [units, rows]:
//
//   floating point   8 values in a unit: 16 bytes in one plane, or in each of two for F32
//   quantised        32 values in a unit, in the form of block_formats.h:
//     codes          planes of 4, 2 and 1 bits, the lowest bits first. Byte i of word j holds value 4j + i, and
//                    later values in its higher bits. Q8_0 has two planes of signed bytes.
//     group scales   a run of bits through [words, rows]: for each unit its scales, then its minimums
//     block scales   [blocks, rows]: 16 bits of scale, then any minimum
//
// A quantised panel has just the size that repacked_row_bytes() gives.
#pragma once

#include <cstddef>

#include "compute/weights.h"

namespace weir::vulkan {

inline constexpr int kPanelRows = 8;

int count_units(WeightType type, int columns);
size_t panel_bytes(WeightType type, int columns);

// `rows` are consecutive rows as a checkpoint stores them. The panel's other rows become zeros.
void pack_panel(WeightType type, const std::byte* rows, int row_count, int columns, std::byte* panel);

}  // namespace weir::vulkan

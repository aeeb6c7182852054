// Quantised weights lie in the panels of panel_layout.h, as on the CPU. Floating-point ones have panels of their own,
// of eight rows. A row is cut into units of eight values, and a panel is planes of [units, rows]: one of 8 or 16 bytes,
// or two of 16 for F32.
#pragma once

#include <cstddef>

#include "compute/panel_packing.h"

namespace weir::vulkan {

inline constexpr int kFloatPanelRows = 8;

size_t float_panel_bytes(WeightType type, int columns);

// The rest of a short panel, and of a short unit, is zeros.
void pack_float_panel(const StoredRows& rows, std::byte* panel);

}  // namespace weir::vulkan

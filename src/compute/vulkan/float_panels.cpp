#include "compute/vulkan/float_panels.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"

namespace weir::vulkan {
namespace {

constexpr int kFloatUnit = 8;

template <size_t ValueBytes>
void pack_float_rows(const StoredRows& rows, std::byte* panel) {
  constexpr size_t kPieceBytes = std::min<size_t>(16, kFloatUnit * ValueBytes);
  constexpr size_t kPlanes = kFloatUnit * ValueBytes / kPieceBytes;
  const size_t bytes = ValueBytes * rows.columns;
  const size_t units = divide_up(rows.columns, kFloatUnit);
  for (int row = 0; row < rows.count; ++row) {
    for (size_t piece = 0; piece * kPieceBytes < bytes; ++piece) {
      std::memcpy(panel + kPieceBytes * ((piece % kPlanes * units + piece / kPlanes) * kFloatPanelRows + row),
                  rows.bytes + row * bytes + piece * kPieceBytes, std::min(kPieceBytes, bytes - piece * kPieceBytes));
    }
  }
}

}  // namespace

size_t float_panel_bytes(WeightType type, int columns) {
  return kFloatPanelRows * row_bytes(type, round_up(columns, kFloatUnit));
}

void pack_float_panel(const StoredRows& rows, std::byte* panel) {
  if (rows.count < kFloatPanelRows || rows.columns % kFloatUnit != 0)
    std::memset(panel, 0, float_panel_bytes(rows.type, rows.columns));
  switch (describe(rows.type).block_bytes) {
    case 1: return pack_float_rows<1>(rows, panel);
    case 2: return pack_float_rows<2>(rows, panel);
    default: return pack_float_rows<4>(rows, panel);
  }
}

}  // namespace weir::vulkan

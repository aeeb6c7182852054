// Matrices as the product shaders find them: the panels of all in a row, cut into slabs.
#pragma once

#include <span>
#include <vector>

#include "base/arithmetic.h"
#include "compute/vulkan/memory.h"
#include "compute/weights.h"

namespace weir::vulkan {

// After a slab. A thread may fetch the rest of a span that the last row ends in.
inline constexpr size_t kSlabPadding = size_t{9} << 10;

struct PanelStack {
  WeightType type;
  bool is_compact = false;  // only a quantised type is
  int panel_rows = 0;
  size_t panel_bytes = 0;
  int rows = 0;  // of each matrix
  int columns = 0;
  int count = 0;
  int slab_shift = 31;  // a slab has this power of two of panels
  Address first_slab = 0;
  Address extras = 0;
  std::vector<const Buffer*> buffers;

  int panels() const { return divide_up(rows, panel_rows); }
  // A gate and its matrix can share a product if they are.
  bool is_like(const PanelStack& other) const {
    return type == other.type && is_compact == other.is_compact && panel_rows == other.panel_rows;
  }

  // The extras are a compact type's grid, a scale for each matrix, and the address of each slab.
  size_t scales_offset() const;
  size_t slabs_offset() const { return scales_offset() + sizeof(float) * round_up(count, 2); }
  std::vector<std::byte> make_extras(std::span<const float> scales, std::span<const Address> slabs) const;
};

}  // namespace weir::vulkan

#include "compute/vulkan/panel_stack.h"

#include <algorithm>

#include "compute/weight_types/all_types.h"

namespace weir::vulkan {

size_t PanelStack::scales_offset() const { return is_compact ? block_format(type).grid.size_bytes() : 0; }

std::vector<std::byte> PanelStack::make_extras(std::span<const float> scales, std::span<const Address> slabs) const {
  std::vector<std::byte> bytes(slabs_offset() + slabs.size_bytes());
  if (is_compact) std::ranges::copy(std::as_bytes(block_format(type).grid), bytes.data());
  std::ranges::copy(std::as_bytes(scales), bytes.data() + scales_offset());
  std::ranges::copy(std::as_bytes(slabs), bytes.data() + slabs_offset());
  return bytes;
}

}  // namespace weir::vulkan

// VK_KHR_cooperative_matrix, as far as weir uses it. It is newer than the Vulkan headers of Debian 12.
#pragma once

#include <volk.h>

#include <optional>

#include "compute/vulkan/devices.h"

namespace weir::vulkan {

inline constexpr const char* kMatrixExtension = "VK_KHR_cooperative_matrix";

struct MatrixFeatures {
  uint32_t type = 1000506000;
  void* next = nullptr;
  VkBool32 matrices = VK_FALSE;
  VkBool32 robust_access = VK_FALSE;
};

// The largest that multiplies signed bytes, and has sums in floating point too. The device has the extension.
std::optional<Fragment> find_fragment(VkInstance instance, VkPhysicalDevice device);

}  // namespace weir::vulkan

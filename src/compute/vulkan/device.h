#pragma once

#include <volk.h>

#include <cstdint>
#include <memory>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/error.h"
#include "base/pinned.h"
#include "compute/vulkan/cooperative_matrices.h"
#include "compute/vulkan/devices.h"

namespace weir::vulkan {

// Throws OutOfMemoryError, DeviceLostError or Error: "cannot `action`".
void check(VkResult result, std::string_view action);

inline constexpr int kMostThreads = 256;  // of a workgroup

// Weights and state go to these, in this order. An integrated GPU reads all its heaps equally well.
std::vector<uint32_t> device_heaps(GpuKind kind, const VkPhysicalDeviceMemoryProperties& memory);

struct Extensions {
  bool integer_dot = false;
  bool size_control = true;
  bool matrices = false;
};

// A chain, to ask for features or to enable them. All are off at first.
struct Features : Pinned {
  explicit Features(Extensions extensions);

  MatrixFeatures matrices;
  VkPhysicalDeviceShaderIntegerDotProductFeatures integer_dot{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeatures size_control{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  VkPhysicalDeviceVulkan12Features version_1_2{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan11Features version_1_1{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &version_1_2};
  VkPhysicalDeviceFeatures2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &version_1_1};
};

// Destroys an object of a device, which must outlive it.
template <typename Handle>
struct Destroyer {
  VkDevice device;
  void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*);

  void operator()(Handle handle) const { destroy(device, handle, nullptr); }
};

template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<Handle>>;

// A logical device with one compute queue.
class Device : Pinned {
 public:
  explicit Device(Gpu chosen);
  ~Device() { vkDestroyDevice(handle, nullptr); }

  template <typename Info, typename Handle>
  Owned<Handle> create(VkResult (*make)(VkDevice, const Info*, const VkAllocationCallbacks*, Handle*),
                       void (*destroy)(VkDevice, Handle, const VkAllocationCallbacks*), const Info& info,
                       std::string_view action) const {
    Handle made = VK_NULL_HANDLE;
    check(make(handle, &info, nullptr, &made), action);
    return Owned<Handle>(made, {handle, destroy});
  }

  const Gpu gpu;
  VkDevice handle = VK_NULL_HANDLE;
  uint32_t queue_family = 0;
  VkQueue queue = VK_NULL_HANDLE;
};

}  // namespace weir::vulkan

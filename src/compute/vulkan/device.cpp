#include "compute/vulkan/device.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

namespace weir::vulkan {
namespace {

// A queue without graphics does not hold up the desktop.
uint32_t choose_queue_family(const Gpu& gpu) {
  uint32_t count = 0;
  vkGetPhysicalDeviceQueueFamilyProperties(gpu.handle, &count, nullptr);
  std::vector<VkQueueFamilyProperties> families(count);
  vkGetPhysicalDeviceQueueFamilyProperties(gpu.handle, &count, families.data());
  for (const VkQueueFlags considered : {VK_QUEUE_COMPUTE_BIT | VK_QUEUE_GRAPHICS_BIT, +VK_QUEUE_COMPUTE_BIT}) {
    for (uint32_t family = 0; family < count; ++family)
      if ((families[family].queueFlags & considered) == VK_QUEUE_COMPUTE_BIT) return family;
  }
  throw Error("it has no compute queue");
}

}  // namespace

void check(VkResult result, std::string_view action) {
  switch (result) {
    case VK_SUCCESS: return;
    case VK_ERROR_OUT_OF_HOST_MEMORY: throw OutOfMemoryError("cannot {}: the host is out of memory", action);
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: throw OutOfMemoryError("cannot {}: the GPU is out of memory", action);
    case VK_ERROR_DEVICE_LOST: throw DeviceLostError("cannot {}: the GPU was lost", action);
    default: throw Error("cannot {}: Vulkan reports error {}", action, static_cast<int>(result));
  }
}

std::vector<uint32_t> device_heaps(GpuKind kind, const VkPhysicalDeviceMemoryProperties& memory) {
  std::vector<uint32_t> heaps(memory.memoryHeapCount);
  std::iota(heaps.begin(), heaps.end(), 0);
  std::ranges::stable_sort(heaps, std::greater(), [&](uint32_t heap) {
    return std::pair(memory.memoryHeaps[heap].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT, memory.memoryHeaps[heap].size);
  });
  if (kind == GpuKind::discrete) heaps.resize(1);
  return heaps;
}

Features::Features(Extensions extensions) {
  if (extensions.integer_dot) integer_dot.pNext = std::exchange(version_1_2.pNext, &integer_dot);
  if (extensions.size_control) size_control.pNext = std::exchange(version_1_2.pNext, &size_control);
  if (extensions.matrices) matrices.next = std::exchange(version_1_2.pNext, &matrices);
}

Device::Device(Gpu chosen) : gpu(std::move(chosen)) {
  if (!gpu.lack.empty()) throw Error("it lacks {}", gpu.lack);
  queue_family = choose_queue_family(gpu);
  Features features({.integer_dot = gpu.has_integer_dot, .matrices = gpu.uses_matrices()});
  features.core.features.shaderInt64 = VK_TRUE;
  features.version_1_1.storageBuffer16BitAccess = VK_TRUE;
  features.version_1_2.bufferDeviceAddress = VK_TRUE;
  features.version_1_2.timelineSemaphore = VK_TRUE;
  features.integer_dot.shaderIntegerDotProduct = VK_TRUE;
  features.size_control.computeFullSubgroups = VK_TRUE;
  features.size_control.subgroupSizeControl = gpu.chooses_subgroup_size ? VK_TRUE : VK_FALSE;
  std::vector<const char*> extensions{VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME};
  if (gpu.has_integer_dot) extensions.push_back(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
  if (gpu.uses_matrices()) {
    extensions.push_back(kMatrixExtension);
    features.matrices.matrices = VK_TRUE;
    features.version_1_2.shaderInt8 = VK_TRUE;
    features.version_1_2.vulkanMemoryModel = VK_TRUE;
    features.version_1_2.vulkanMemoryModelDeviceScope = VK_TRUE;
  }
  const float priority = 0.5F;
  const VkDeviceQueueCreateInfo queue_info{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = queue_family,
                                           .queueCount = 1,
                                           .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = &features.core,
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue_info,
                                .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                .ppEnabledExtensionNames = extensions.data()};
  check(vkCreateDevice(gpu.handle, &info, nullptr, &handle), "open the GPU");
  vkGetDeviceQueue(handle, queue_family, 0, &queue);
}

}  // namespace weir::vulkan

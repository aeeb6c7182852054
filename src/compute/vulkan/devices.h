// The machine's Vulkan devices. Only the back end's own files see Vulkan's headers.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

struct VkPhysicalDevice_T;

namespace weir {

// In the order of preference.
enum class GpuKind { discrete, integrated, software };

struct Gpu {
  int index = 0;
  std::string name;
  std::string driver;
  GpuKind kind = GpuKind::software;
  std::string lack;  // what it lacks to run weir, or empty

  size_t memory_bytes = 0;
  size_t free_bytes = 0;
  size_t largest_buffer = 0;
  int subgroup_size = 0;
  bool has_integer_dot = false;
  bool has_full_subgroups = false;  // a pipeline can ask for them

  std::shared_ptr<const void> instance;  // keeps the handle valid
  VkPhysicalDevice_T* handle = nullptr;

  bool shares_memory() const { return kind != GpuKind::discrete; }
  // Such as "vulkan:0 (AMD Radeon 8060S, radv Mesa 25.1.3)".
  std::string description() const;
};

struct GpuList {
  std::vector<Gpu> gpus;
  std::string absence;  // why there are none
};

GpuList find_gpus();

}  // namespace weir

// The machine's Vulkan devices. Only the back end's own files see Vulkan's headers.
#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

struct VkPhysicalDevice_T;

namespace weir {

// In the order of preference.
enum class GpuKind { discrete, integrated, software };

// A cooperative matrix's product: [rows, depth] times [depth, tokens].
struct Fragment {
  int rows = 1;
  int tokens = 1;
  int depth = 16;

  int multiply_adds() const { return rows * tokens * depth; }
};

struct Gpu {
  int index = 0;
  std::string name;
  std::string driver;
  std::string identity;  // of the device and its driver, fit for a file's name
  GpuKind kind = GpuKind::software;
  std::string lack;  // what it lacks to run weir, or empty

  size_t memory_bytes = 0;
  size_t free_bytes = 0;
  size_t own_free_bytes = 0;  // the part of those that is not the host's memory
  size_t largest_buffer = 0;
  size_t workgroup_bytes = 0;  // of shared memory
  int subgroup_size = 0;
  bool chooses_subgroup_size = false;  // it has several, and each pipeline names that one
  bool has_few_registers = false;      // a thread has 128, as on Intel's, and not 256
  bool has_integer_dot = false;
  bool has_mixed_dot = false;        // of signed and unsigned bytes, at full speed
  bool keeps_small_halves = false;   // a pipeline can ask it not to flush subnormal f16 values
  std::optional<Fragment> fragment;  // of its integer cooperative matrices

  std::shared_ptr<const void> instance;  // keeps the handle valid
  VkPhysicalDevice_T* handle = nullptr;

  // What weir can have, where the host has this much left.
  size_t available_bytes(size_t host_bytes) const { return std::min(free_bytes, own_free_bytes + host_bytes); }
  // What holding this much takes from the host.
  size_t host_share(size_t bytes) const { return bytes - std::min(bytes, own_free_bytes); }
  // It has them, and so has this build.
  bool uses_matrices() const;
  // Such as "vulkan:0 (AMD Radeon 8060S, radv Mesa 25.1.3)".
  std::string description() const;
};

struct GpuList {
  std::vector<Gpu> gpus;
  std::string absence;  // why there are none
};

GpuList find_gpus();

}  // namespace weir

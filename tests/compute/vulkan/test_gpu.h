#pragma once

#include "base/error.h"
#include "compute/vulkan/vulkan_backend.h"

namespace weir {

// The first device: a real GPU where there is one, and else Mesa's lavapipe.
inline const Gpu& test_gpu() {
  static const Gpu first = [] {
    const GpuList found = find_gpus();
    if (found.gpus.empty()) throw Error("the tests need mesa-vulkan-drivers: {}", found.absence);
    Gpu gpu = found.gpus.front();
    // lavapipe is slow at them, but today's GPUs are not.
    gpu.has_mixed_dot = gpu.has_mixed_dot || gpu.kind == GpuKind::software;
    return gpu;
  }();
  return first;
}

// Tests share it, and so its pipelines. main() drops it, since a driver cannot be used while the process exits.
inline std::shared_ptr<GpuBackend> shared_gpu;

}  // namespace weir

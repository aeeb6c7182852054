// Times a GPU beside the CPU. A small integrated one is several times slower than the cores next to it.
#pragma once

#include "compute/vulkan/devices.h"
#include "engine/machine.h"

namespace weir {

// Of its products, over the CPU's.
struct GpuSpeed {
  double prefill = 0;
  double decode = 0;

  // Where both read the same memory, decoding is about even, and the trial no more exact than this.
  bool is_faster() const { return std::min(prefill, decode) >= 0.9 && prefill * decode > 1; }
};

// Takes a second or two at first, and is then remembered for that device, driver and number of threads. Throws Error.
GpuSpeed speed_over_cpu(const Machine& machine, const Gpu& gpu);

}  // namespace weir

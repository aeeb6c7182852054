// Which GPUs a model may run on.
#pragma once

#include <string>
#include <vector>

#include "compute/vulkan/devices.h"
#include "engine/loading/placement.h"
#include "engine/machine.h"

namespace weir {

// GPUs that share the layers, in this order.
struct GpuTeam {
  std::vector<Gpu> gpus;
  std::vector<double> shares = {};  // empty to go by their free memory

  std::string description() const;
};

// The teams to try, best first. Unless the options name them, further GPUs join the best only where it cannot hold
// `wanted_bytes`, and none is slower than the CPU. Other models change nothing. Throws LoadError if the options ask for
// a GPU that is not there.
std::vector<GpuTeam> choose_gpus(Machine& machine, const DeviceOptions& options, size_t wanted_bytes,
                                 const std::string& source);

}  // namespace weir

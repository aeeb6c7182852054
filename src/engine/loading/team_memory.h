// The memory of the GPUs that share a model, as that of one device which a MemoryPlan can divide. Each of them needs
// its own working memory, and the one that fills first sets the limit.
#pragma once

#include "engine/loading/gpu_choice.h"

namespace weir {

class TeamMemory {
 public:
  TeamMemory(const GpuTeam& team, size_t host_bytes, size_t working_bytes);

  // Of the weights. They add up to 1.
  const std::vector<double>& shares() const { return shares_; }
  // However those shares fall between these layers.
  size_t available_bytes(std::span<const MatrixFacts> matrices) const;
  // Once they are placed.
  size_t available_bytes(std::span<const MatrixFacts> matrices, const Placement& placement, StateSpec spec) const;
  // What holding this much takes from the host.
  size_t host_share(size_t bytes) const;

 private:
  // The available bytes that leave this much for weights and state.
  size_t available_for(double room) const;

  const GpuTeam& team_;
  size_t host_bytes_;
  size_t working_bytes_;
  std::vector<double> rooms_;  // of each GPU, for weights and state
  std::vector<double> shares_;
};

}  // namespace weir

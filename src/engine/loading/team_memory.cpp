#include "engine/loading/team_memory.h"

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>

#include "engine/loading/memory_plan.h"

namespace weir {

TeamMemory::TeamMemory(const GpuTeam& team, size_t host_bytes, size_t working_bytes)
    : team_(team), host_bytes_(host_bytes), working_bytes_(working_bytes) {
  for (const Gpu& gpu : team.gpus) {
    const size_t namings = std::ranges::count(team.gpus, gpu.index, &Gpu::index);
    const size_t usable = usable_bytes(gpu.available_bytes(host_bytes) / namings);
    rooms_.push_back(static_cast<double>(usable - std::min(usable - 1, working_bytes)));
  }
  shares_ = team.shares.empty() ? rooms_ : team.shares;
  const double sum = std::reduce(shares_.begin(), shares_.end());
  for (double& share : shares_) share /= sum;
}

size_t TeamMemory::available_for(double room) const {
  constexpr size_t kLarge = size_t{1} << 40;
  return static_cast<size_t>(std::max(0.0, room + static_cast<double>(working_bytes_)) * kLarge / usable_bytes(kLarge));
}

size_t TeamMemory::available_bytes(std::span<const MatrixFacts> matrices) const {
  if (rooms_.size() == 1) return team_.gpus.front().available_bytes(host_bytes_);
  std::map<int, double> layer_bytes;
  double largest_layer = 0;
  for (const MatrixFacts& matrix : matrices)
    if (matrix.layer != kOutputLayer)
      largest_layer = std::max(largest_layer, layer_bytes[matrix.layer] += static_cast<double>(matrix.bytes));
  double room = std::numeric_limits<double>::infinity();
  for (size_t device = 0; device < rooms_.size(); ++device)
    room = std::min(room, (rooms_[device] - largest_layer) / shares_[device]);
  return available_for(room);
}

size_t TeamMemory::available_bytes(std::span<const MatrixFacts> matrices, const Placement& placement,
                                   StateSpec spec) const {
  if (rooms_.size() == 1) return available_bytes(matrices);
  spec.split_at(placement.first_layers);
  const std::vector<size_t> weights = bytes_on_gpus(matrices, placement);
  // Any one kind of buffer may come to fill the state.
  double state_room = std::reduce(rooms_.begin(), rooms_.end());
  for (size_t device = 0; device < rooms_.size(); ++device) {
    const double left = rooms_[device] - static_cast<double>(weights[device]);
    if (left < 0) state_room = std::min(state_room, left);
    for (const std::vector<size_t>& group : spec.shares()) {
      const auto bytes = static_cast<double>(std::reduce(group.begin(), group.end()));
      if (group[device] > 0) state_room = std::min(state_room, left * bytes / static_cast<double>(group[device]));
    }
  }
  return available_for(static_cast<double>(std::reduce(weights.begin(), weights.end())) + state_room);
}

size_t TeamMemory::host_share(size_t bytes) const {
  size_t sum = 0;
  for (size_t device = 0; device < shares_.size(); ++device) {
    const Gpu& gpu = team_.gpus[device];
    if (gpu.kind != GpuKind::discrete)
      sum += gpu.host_share(static_cast<size_t>(shares_[device] * static_cast<double>(bytes)));
  }
  return sum;
}

}  // namespace weir

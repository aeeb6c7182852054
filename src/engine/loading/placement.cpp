#include "engine/loading/placement.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/error.h"

namespace weir {

std::vector<MatrixFacts> compacted(std::span<const MatrixFacts> matrices) {
  std::vector<MatrixFacts> compact(matrices.begin(), matrices.end());
  for (MatrixFacts& matrix : compact) {
    const int block = describe(matrix.type).block_values;
    matrix.bytes = matrix.bytes / repacked_row_bytes(matrix.type, block) * repacked_row_bytes(matrix.type, block, true);
  }
  return compact;
}

size_t total_bytes(std::span<const MatrixFacts> matrices) {
  size_t bytes = 0;
  for (const MatrixFacts& matrix : matrices) bytes += matrix.bytes;
  return bytes;
}

size_t bytes_on_host(std::span<const MatrixFacts> matrices, const Placement& placement) {
  size_t bytes = 0;
  for (const MatrixFacts& matrix : matrices) bytes += placement.is_on_host(matrix) ? matrix.bytes : 0;
  return bytes;
}

Placement place_matrices(std::span<const MatrixFacts> matrices, const DeviceOptions& options, size_t room) {
  const int layers = count_layers(matrices);
  const size_t bytes = total_bytes(matrices);
  constexpr int kEverything = kOutputLayer + 1;
  const int expert_layers = options.cpu_expert_layers.value_or(0);
  Placement placement{.host_expert_layers = expert_layers > layers ? kEverything : expert_layers};
  if (options.gpu_layers) {
    placement.host_layers = *options.gpu_layers == 0 ? kEverything : std::max(0, layers - *options.gpu_layers);
    return placement;
  }
  const auto raise_until_it_fits = [&](int& count) {
    while (count != kEverything && bytes - bytes_on_host(matrices, placement) > room)
      count = count < layers ? count + 1 : kEverything;
  };
  if (!options.cpu_expert_layers) raise_until_it_fits(placement.host_expert_layers);
  raise_until_it_fits(placement.host_layers);
  return placement;
}

std::vector<int> split_layers(std::span<const MatrixFacts> matrices, const Placement& placement,
                              std::span<const double> shares) {
  const int layers = count_layers(matrices);
  std::vector<double> layer_bytes(layers + 1);
  for (const MatrixFacts& matrix : matrices)
    if (!placement.is_on_host(matrix)) layer_bytes[std::min(matrix.layer, layers)] += static_cast<double>(matrix.bytes);
  const double bytes_per_share =
      std::reduce(layer_bytes.begin(), layer_bytes.end()) / std::reduce(shares.begin(), shares.end());
  std::vector<int> first_layers;
  double room = 0;
  int layer = 0;
  for (const double share : shares.first(shares.size() - 1)) {
    // A layer goes where most of it fits.
    for (room += share * bytes_per_share; layer < layers && layer_bytes[layer] / 2 <= room; ++layer)
      room -= layer_bytes[layer];
    first_layers.push_back(layer);
  }
  return first_layers;
}

std::vector<size_t> bytes_on_gpus(std::span<const MatrixFacts> matrices, const Placement& placement) {
  std::vector<size_t> bytes(placement.first_layers.size() + 1);
  for (const MatrixFacts& matrix : matrices)
    if (!placement.is_on_host(matrix)) bytes[placement.device_of(matrix.layer)] += matrix.bytes;
  return bytes;
}

void check_step_fits(const ModelFacts& model, int chunk, size_t largest_buffer) {
  // A tensor's buffer is a power of two.
  const size_t most_rows = std::bit_floor(largest_buffer) / model.widest_row_bytes;
  if (static_cast<size_t>(chunk) > most_rows)
    throw Error("its buffers hold a step of {} tokens, not {}; lower {}", most_rows, chunk, option::kChunk);
}

}  // namespace weir

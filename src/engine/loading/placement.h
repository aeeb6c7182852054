// Which device runs a model, and which of its matrices a GPU leaves to the CPU.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "models/model.h"

namespace weir {

enum class DeviceKind { automatic, cpu, vulkan };

struct DeviceOptions {
  DeviceKind kind = DeviceKind::automatic;
  std::vector<int> indices = {};    // of the Vulkan devices that share the layers; by default the best
  std::vector<double> shares = {};  // of the weights, for each; by default as their free memory
  // The last this many layers are on the GPU, and the output if any is. By default, as many as fit.
  std::optional<int> gpu_layers;
  std::optional<int> cpu_expert_layers;  // the experts of the first this many layers stay on the CPU
  bool streams = true;                   // long prompts may send the CPU's matrices to the GPU

  // To these GPUs, or to the CPU.
  void pin_to(const std::vector<int>& gpus) {
    kind = gpus.empty() ? DeviceKind::cpu : DeviceKind::vulkan;
    indices = gpus;
    std::erase(shares, 0);
    if (shares.size() != gpus.size()) shares.clear();
  }
};

// The matrices with the sizes of the compact form, given those of the wide one.
std::vector<MatrixFacts> compacted(std::span<const MatrixFacts> matrices);

size_t total_bytes(std::span<const MatrixFacts> matrices);
size_t bytes_on_host(std::span<const MatrixFacts> matrices, const Placement& placement);

// Does as the options say. Where they are silent, it moves matrices to the CPU until the rest take at most `room`:
// first experts, of which a token reads few, then whole layers, and the output last.
Placement place_matrices(std::span<const MatrixFacts> matrices, const DeviceOptions& options, size_t room);

// Placement::first_layers for GPUs with these shares of the matrices that `placement` does not leave to the CPU.
std::vector<int> split_layers(std::span<const MatrixFacts> matrices, const Placement& placement,
                              std::span<const double> shares);
// For each of its GPUs.
std::vector<size_t> bytes_on_gpus(std::span<const MatrixFacts> matrices, const Placement& placement);

// Matrices are split to fit a GPU's buffers, but the tensors of a step of `chunk` rows are not. Throws Error.
void check_step_fits(const ModelFacts& model, int chunk, size_t largest_buffer);

}  // namespace weir

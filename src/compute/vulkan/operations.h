// The operations of the Backend interface that have a file to themselves. Their arguments have been checked, and their
// matrices are DeviceMatrix.
#pragma once

#include <span>
#include <vector>

#include "compute/backend.h"
#include "compute/vulkan/workspace.h"

namespace weir::vulkan {

std::vector<Tensor> project(Workspace& workspace, const Tensor& x, std::span<const Matrix* const> matrices);
Tensor multiply_ranges(Workspace& workspace, const Tensor& x, const Matrix& matrix, std::span<const RowRange> ranges);
Tensor feed_forward(Workspace& workspace, const Tensor& x, const FeedForward& weights);
Tensor experts(Workspace& workspace, const Tensor& x, const Tensor& router_logits, const FeedForward& weights,
               const RoutingOptions& options);

struct AttentionMemory {
  Tensor tables;    // the signs and codebooks of quantised caches
  Tensor counters;  // of finished workgroups
};
AttentionMemory make_attention_memory(Workspace& workspace);
void store(Workspace& workspace, const Tensor& tables, const Tensor& keys, const Tensor& values, const CacheView& cache,
           std::span<const RowPlace> places);
Tensor attention(Workspace& workspace, const AttentionMemory& memory, const Tensor& queries, const CacheView& cache,
                 std::span<const RowPlace> places, const AttentionOptions& options);

void store_block_keys(Workspace& workspace, const Tensor& keys, const CacheView& cache,
                      std::span<const RowPlace> places);
Tensor choose_blocks(Workspace& workspace, const Tensor& queries, const CacheView& cache,
                     std::span<const RowPlace> places, const BlockBudget& budget);

Tensor delta_net(Workspace& workspace, const DeltaNetInputs& inputs, const DeltaNetWeights& weights,
                 const RecurrentView& state);

Tensor candidates(Workspace& workspace, const Tensor& logits);

GpuLimits measure_limits(Workspace& workspace);

inline Buffer& page_of(const CacheView& cache, int sequence, int page) {
  const PageTable& table = cache.tables[sequence];
  return *table.pages[page - table.first_page];
}

inline RowStep norm_step(const Tensor& target, const Tensor& source, const Norm& norm, bool adds = false) {
  return {RowOperation::norm,      (adds ? 1 : 0) + (norm.weight ? 2 : 0), target, source, norm.weight,
          {.factor = norm.epsilon}};
}

// `outputs` and `shares` have a row for each choice.
inline RowStep mix_step(const Tensor& target, const Tensor& outputs, const Tensor& shares) {
  return {RowOperation::mix_experts, 0, target, outputs, shares, {.count = outputs.rows / target.rows}};
}

inline RowStep gate_step(const Tensor& x, const Tensor& gates, Activation activation) {
  return {RowOperation::gate, 2 * static_cast<int>(activation) + (gates.columns == 1 ? 1 : 0), x, gates};
}

}  // namespace weir::vulkan

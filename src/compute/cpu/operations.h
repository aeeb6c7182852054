// The operations of the Backend interface that have a file to themselves.
#pragma once

#include <span>

#include "compute/cpu/expert_reader.h"
#include "compute/cpu/workspace.h"

namespace weir::cpu {

Tensor norm_streams(Workspace& workspace, const Tensor& x, const Norm& norm, int streams);
Tensor mix_streams(Workspace& workspace, const Tensor& x, const Tensor& gates, int streams);
void add_to_streams(Workspace& workspace, const Tensor& x, const Tensor& y, const Tensor& factors);

Tensor experts(Workspace& workspace, ExpertReader& reader, const Tensor& x, const Tensor& router_logits,
               const FeedForward& weights, const RoutingOptions& options);

void store(Workspace& workspace, const Tensor& keys, const Tensor& values, const CacheView& cache,
           std::span<const RowPlace> places);

Tensor attention(Workspace& workspace, const Tensor& queries, const CacheView& cache, std::span<const RowPlace> places,
                 const AttentionOptions& options);

void store_block_keys(const Tensor& keys, const CacheView& cache, std::span<const RowPlace> places);
Tensor choose_blocks(Workspace& workspace, const Tensor& queries, const CacheView& cache,
                     std::span<const RowPlace> places, const BlockBudget& budget);

Tensor delta_net(Workspace& workspace, const DeltaNetInputs& inputs, const DeltaNetWeights& weights,
                 const RecurrentView& state);

}  // namespace weir::cpu

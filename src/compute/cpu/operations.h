// The operations of the Backend interface that have a file to themselves.
#pragma once

#include <span>

#include "compute/cpu/workspace.h"

namespace weir::cpu {

Tensor experts(Workspace& workspace, const Tensor& x, const Tensor& router_logits, const FeedForward& weights,
               const RoutingOptions& options);

void store(Workspace& workspace, const Tensor& keys, const Tensor& values, const CacheView& cache,
           std::span<const RowPlace> places);

Tensor attention(Workspace& workspace, const Tensor& queries, const CacheView& cache, std::span<const RowPlace> places,
                 const AttentionOptions& options);

Tensor delta_net(Workspace& workspace, const DeltaNetInputs& inputs, const DeltaNetWeights& weights,
                 const RecurrentView& state);

}  // namespace weir::cpu

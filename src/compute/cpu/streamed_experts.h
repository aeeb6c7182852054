// The order of work in a layer whose experts are not all in memory.
#pragma once

#include <functional>
#include <span>

#include "compute/cpu/expert_reader.h"
#include "compute/cpu/workspace.h"

namespace weir::cpu {

bool is_streamed(const FeedForward& weights);

// `rows` tells how many rows chose each expert. Calls `multiply` with the chosen ones, a few at a time and each once:
// first those that are in memory, and then the others as they arrive.
void stream_experts(Workspace& workspace, ExpertReader& reader, const FeedForward& weights, std::span<const int> rows,
                    const std::function<void(std::span<const int> experts)>& multiply);

}  // namespace weir::cpu

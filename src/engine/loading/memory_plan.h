// Divides the available memory among weights, working memory and state, before any of them is allocated.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "base/option.h"
#include "models/model.h"

namespace weir {

inline std::string lighter_workloads() {
  return fmt::format("{}, {} or {}", option::kContext, option::kParallel, option::kChunk);
}

// For experts that can be read on demand.
struct Streaming {
  size_t expert_bytes = 0;   // of them all, in the compact form; 0 if there are none
  size_t staging_bytes = 0;  // for those that are on their way

  // Of those matrices that `placement` leaves to the CPU, or of all.
  static Streaming of(std::span<const MatrixFacts> matrices, const std::optional<Placement>& placement = {});
};

struct MemoryNeeds {
  std::string source;  // the path that errors start with
  size_t weight_bytes = 0;
  size_t widening_bytes = 0;    // the part of them that the compact form saves
  bool can_stay_mapped = true;  // false for weights that are quantised at load, go to a GPU, or have a limit
  Streaming streaming = {};     // of those weights
  size_t working_bytes = 0;     // activations and logits
  size_t tower_bytes = 0;       // the part of that which is for towers, their weights included
  int trained_context = 0;
  Workload workload;                         // a context of 0 asks for the largest that fits
  std::optional<int> cache_mebibytes;        // as in EngineOptions
  std::string advice = lighter_workloads();  // what to lower if it cannot fit
};

MemoryNeeds memory_needs(const Checkpoint& checkpoint, const ModelFacts& model, const Workload& workload,
                         int logit_rows);

// The rest is left to mapped embedding tables, requests in flight and other programs.
constexpr size_t usable_bytes(size_t available_bytes) { return available_bytes - available_bytes / 10; }

// The state that weights must leave room for: that of the context, or of a useful one where none is named.
size_t wanted_state_bytes(const MemoryNeeds& needs, const StateSpec& spec);

// The working memory that drafts add.
size_t drafting_bytes(const StateSpec& spec, const Workload& workload);

struct MemoryPlan {
  bool repack = true;  // these two as in MatrixOptions
  bool compact = false;
  double resident_experts = 1;  // as in ModelOptions
  size_t weight_bytes = 0;      // in that form, and in memory
  Workload workload;
  size_t state_bytes = 0;  // when the context is full
  // The most that snapshots hold. Beyond `spare_bytes` they borrow what the requests leave of `state_bytes`.
  size_t cache_bytes = 0;
  size_t spare_bytes = 0;
  size_t total_bytes = 0;  // that it may allocate
};

// Throws LoadError if it cannot fit.
MemoryPlan plan_memory(const MemoryNeeds& needs, const StateSpec& spec, size_t available_bytes);

// For people, such as "1.5 GiB".
std::string format_memory(size_t bytes);

}  // namespace weir

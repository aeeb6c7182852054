#include "engine/loading/memory_plan.h"

#include <algorithm>

#include "base/error.h"
#include "compute/expert_staging.h"
#include "engine/drafting/drafter.h"
#include "engine/loading/placement.h"
#include "formats/checkpoint.h"

namespace weir {
namespace {

// Unless the user names a context, repacking must leave room for this one.
constexpr int kUsefulContext = 4096;
// Unless a full context takes more.
constexpr size_t kLargestDefaultCache = size_t{8} << 30;

size_t state_bytes_at(const StateSpec& spec, Workload workload, int context) {
  workload.context = context;
  return spec.bytes_for(workload);
}

int wanted_context(const MemoryNeeds& needs) {
  return needs.workload.context == 0 ? std::min(kUsefulContext, needs.trained_context) : needs.workload.context;
}

// In [least, most]; `least` is taken to fit.
int largest_context(const StateSpec& spec, const Workload& workload, int least, int most, size_t room) {
  while (least < most) {
    const int middle = most - (most - least) / 2;
    if (state_bytes_at(spec, workload, middle) <= room) {
      least = middle;
    } else {
      most = middle - 1;
    }
  }
  return least;
}

// `room` is for all state, and at least plan.state_bytes.
void plan_cache(const MemoryNeeds& needs, size_t room, MemoryPlan& plan) {
  if (!needs.cache_mebibytes) {
    plan.cache_bytes = std::min(room / (plan.repack ? 2 : 4), std::max(kLargestDefaultCache, plan.state_bytes));
  } else {
    plan.cache_bytes = *needs.cache_mebibytes < 0 ? room : static_cast<size_t>(*needs.cache_mebibytes) << 20;
  }
  if (plan.cache_bytes > room) {
    throw LoadError("{}: {} asks for {}, but only {} can be used beside the model", needs.source, option::kCacheMemory,
                    format_memory(plan.cache_bytes), format_memory(room));
  }
  plan.spare_bytes = std::min(plan.cache_bytes, room - plan.state_bytes);
}

// The experts get what the other weights and a modest state leave. `fixed_bytes` is all but those two.
void plan_streaming(const MemoryNeeds& needs, const StateSpec& spec, size_t fixed_bytes, size_t budget,
                    MemoryPlan& plan) {
  const size_t room = budget - fixed_bytes;
  const size_t wanted_bytes = wanted_state_bytes(needs, spec);
  const size_t cache_bytes = static_cast<size_t>(std::max(0, needs.cache_mebibytes.value_or(0))) << 20;
  const size_t state_room = std::min(room, std::max(room / 8, wanted_bytes + cache_bytes));
  if (needs.workload.context == 0) {
    plan.workload.context = largest_context(spec, needs.workload, wanted_context(needs), needs.trained_context,
                                            state_room - std::min(state_room, cache_bytes));
  }
  plan.state_bytes = spec.bytes_for(plan.workload);
  plan_cache(needs, state_room, plan);
  const size_t resident_bytes = room - plan.state_bytes - plan.spare_bytes;
  plan.resident_experts =
      std::min(1.0, static_cast<double>(resident_bytes) / static_cast<double>(needs.streaming.expert_bytes));
  plan.weight_bytes += std::min(resident_bytes, needs.streaming.expert_bytes) - needs.streaming.expert_bytes;
  plan.total_bytes = budget;
}

}  // namespace

Streaming Streaming::of(std::span<const MatrixFacts> matrices, const std::optional<Placement>& placement) {
  Streaming streaming;
  for (const MatrixFacts& matrix : compacted(matrices)) {
    if (matrix.streamed_bytes == 0 || (placement && !placement->is_on_host(matrix))) continue;
    streaming.expert_bytes += matrix.bytes;
    streaming.staging_bytes = std::max(streaming.staging_bytes, kStagedMatrices * matrix.streamed_bytes);
  }
  streaming.staging_bytes = std::min(streaming.staging_bytes, streaming.expert_bytes);
  return streaming;
}

MemoryNeeds memory_needs(const Checkpoint& checkpoint, const ModelFacts& model, const Workload& workload,
                         int logit_rows) {
  MemoryNeeds needs{.source = checkpoint.source(),
                    .weight_bytes = model.weight_bytes + model.head_bytes,
                    .widening_bytes = total_bytes(model.matrices) - total_bytes(compacted(model.matrices)),
                    .streaming = Streaming::of(model.matrices),
                    .trained_context = model.trained_context,
                    .workload = workload};
  // A layer never holds more than this many tensors as wide as its widest at once, the back end's scratch included.
  constexpr size_t kLiveTensors = 6;
  needs.working_bytes =
      kLiveTensors * model.widest_row_bytes * workload.chunk + sizeof(float) * logit_rows * model.vocabulary;
  return needs;
}

size_t wanted_state_bytes(const MemoryNeeds& needs, const StateSpec& spec) {
  return state_bytes_at(spec, needs.workload, wanted_context(needs));
}

size_t drafting_bytes(const StateSpec& spec, const Workload& workload) {
  // A back end may round each log up to twice its size.
  return 2 * spec.log_bytes_per_row() * std::min(workload.chunk, workload.sequences * (1 + kLongestDraft));
}

MemoryPlan plan_memory(const MemoryNeeds& needs, const StateSpec& spec, size_t available_bytes) {
  const size_t budget = usable_bytes(available_bytes);
  const bool automatic = needs.workload.context == 0;
  const int wanted = wanted_context(needs);
  const size_t wanted_bytes = wanted_state_bytes(needs, spec);

  MemoryPlan plan{.workload = needs.workload};
  const auto fits = [&](size_t weight_bytes) { return weight_bytes + needs.working_bytes + wanted_bytes <= budget; };
  plan.compact = needs.widening_bytes > 0 && !fits(needs.weight_bytes);
  plan.weight_bytes = needs.weight_bytes - (plan.compact ? needs.widening_bytes : 0);
  const size_t unstreamed_bytes = plan.weight_bytes - needs.streaming.expert_bytes + needs.streaming.staging_bytes;
  const bool streams = !fits(plan.weight_bytes) && unstreamed_bytes < plan.weight_bytes;
  if (streams && fits(unstreamed_bytes)) {
    plan_streaming(needs, spec, unstreamed_bytes + needs.working_bytes, budget, plan);
    return plan;
  }
  plan.repack = !needs.can_stay_mapped || fits(plan.weight_bytes);
  const size_t fixed_bytes = needs.working_bytes + (plan.repack ? plan.weight_bytes : 0);

  const int least = automatic ? std::min(kPageTokens, wanted) : wanted;
  const size_t least_bytes = fixed_bytes + state_bytes_at(spec, needs.workload, least);
  if (least_bytes > budget) {
    throw LoadError(
        "{}: a context of {} tokens needs {} of memory, but only {} can be used; lower {}", needs.source, least,
        format_memory(streams && plan.repack ? unstreamed_bytes + needs.working_bytes + wanted_bytes : least_bytes),
        format_memory(budget), needs.advice);
  }

  if (automatic) {
    size_t room = budget - fixed_bytes;
    // Mapped weights are fast only while the system keeps them in memory, so state must not crowd them out.
    if (!plan.repack) room = std::min(room, std::max(room / 4, wanted_bytes));
    plan.workload.context = largest_context(spec, needs.workload, least, needs.trained_context, room);
  }
  plan.state_bytes = spec.bytes_for(plan.workload);
  plan_cache(needs, budget - fixed_bytes, plan);
  plan.total_bytes = fixed_bytes + plan.state_bytes + plan.spare_bytes;
  return plan;
}

std::string format_memory(size_t bytes) {
  const double mebibytes = static_cast<double>(bytes) / (1 << 20);
  return mebibytes < 1024 ? fmt::format("{:.0f} MiB", mebibytes) : fmt::format("{:.1f} GiB", mebibytes / 1024);
}

}  // namespace weir

#include "engine/loading/load_report.h"

#include "base/log.h"
#include "base/option.h"

namespace weir {
namespace {

std::string first_layers(int count) {
  return count > kOutputLayer ? "all layers" : fmt::format("the first {} layer{}", count, count == 1 ? "" : "s");
}

void log_host_part(const PlacedModel& placed) {
  const int layers = placed.placement.host_layers;
  const int expert_layers = placed.placement.host_expert_layers;
  const std::vector<MatrixFacts>& matrices = placed.model->facts().matrices;
  std::string part = layers > 0 ? "all matrices of " + first_layers(layers) : "";
  if (placed.host_bytes > bytes_on_host(matrices, {.host_layers = layers}))
    part += fmt::format("{}the experts of {}", part.empty() ? "" : ", and ", first_layers(expert_layers));
  logger().info("the CPU multiplies by {} of weights{}: {}", format_memory(placed.host_bytes),
                !placed.host_repacks  ? ", from the mapped file"
                : placed.host_compact ? ", kept compact"
                                      : "",
                part);
}

void log_split(const PlacedModel& placed) {
  const std::vector<size_t> bytes = bytes_on_gpus(placed.model->facts().matrices, placed.placement);
  for (size_t device = 0; device < bytes.size(); ++device) {
    logger().info("vulkan:{} holds {} of weights, from layer {} on", placed.gpus[device], format_memory(bytes[device]),
                  device == 0 ? 0 : placed.placement.first_layers[device - 1]);
  }
}

}  // namespace

void log_loaded(const EngineFacts& facts, const PlacedModel& placed) {
  const MemoryNeeds& needs = placed.needs;
  const MemoryPlan& plan = placed.plan;
  const size_t available = placed.available_bytes;
  logger().info("loaded {} ({}) on {}", needs.source, facts.architecture, facts.backend);
  if (placed.gpus.size() > 1) log_split(placed);
  if (placed.host_bytes > 0) log_host_part(placed);
  if (const double share = std::min(plan.resident_experts, placed.host_resident_experts); share < 1) {
    logger().info(
        "the experts do not all fit in memory: the {:.0f}% that are used most stay there, and the others are read from "
        "the file when they are chosen",
        100 * share);
  }
  if (!plan.repack) {
    logger().warn("the weights ({}) are too large to repack in {} of memory, and run from the mapped file, more slowly",
                  format_memory(plan.weight_bytes), format_memory(available));
  } else if (plan.compact) {
    logger().info("the IQ2 and IQ3 weights stay compact, and run more slowly: widened, they would take {} more",
                  format_memory(needs.widening_bytes));
  }
  const char* reason = needs.workload.context != 0              ? ""
                       : facts.context == facts.trained_context ? " (the model's trained length)"
                                                                : " (the most that fits in memory)";
  if (plan.workload.sequences == 1) {
    logger().info("context: {} tokens{}, for one request at a time", plan.workload.context, reason);
  } else {
    logger().info("context: {} tokens{}, shared by up to {} requests at once", plan.workload.context, reason,
                  plan.workload.sequences);
  }
  if (facts.context < plan.workload.context) {
    logger().info("one request may use {} tokens, the model's trained length", facts.context);
  }
  logger().info("{}memory: {} of weights, up to {} of state and {} for work, with {} available",
                placed.gpus.empty() ? "" : "GPU ", format_memory(plan.weight_bytes), format_memory(plan.state_bytes),
                format_memory(needs.working_bytes - needs.tower_bytes), format_memory(available));
  logger().info("cache: up to {} of snapshots{}", format_memory(plan.cache_bytes),
                plan.spare_bytes == plan.cache_bytes ? ""
                                                     : fmt::format(", of which {} is state that no request is using",
                                                                   format_memory(plan.cache_bytes - plan.spare_bytes)));
}

void log_towers(const EngineFacts& facts, const ChosenTowers& chosen, bool on_gpu) {
  std::string kinds =
      chosen.towers.vision ? fmt::format("images of up to {} tokens", facts.image_budgets.usual.most) : "";
  if (chosen.towers.audio) kinds += kinds.empty() ? "audio" : " and audio";
  logger().info("taking {} with {}, on the {}: up to {} once it is used", kinds, chosen.stored.source(),
                on_gpu ? "GPU" : "CPU", format_memory(chosen.needs.bytes));
}

void log_cache_types(const CacheChoice& choice, const StateSpec& spec) {
  const bool windows_differ = choice.windowed && spec.has_window();
  logger().info(
      "keys as {} and values as {}{}: {} bytes a token", cache_format(choice.all.keys).name,
      cache_format(choice.all.values).name,
      windows_differ ? fmt::format(", and both as {} in sliding windows", cache_format(*choice.windowed).name) : "",
      spec.bytes_per_token());
  if (choice.windowed && !spec.has_window()) {
    logger().warn("{} changes nothing: this model has no sliding window", option::kWindowCacheType);
  }

  // docs/cache-types.md has the measurements behind these limits.
  const auto hurts = [](const CacheTypes& types) {
    return cache_format(types.keys).bits < 8 || cache_format(types.values).bits < 3;
  };
  if (hurts(choice.all) || (windows_differ && hurts(choice.for_window(1)))) {
    logger().warn("keys below 8 bits and values below 3 make some models much worse; `weir quality` measures this one");
  }
}

}  // namespace weir

#include "engine/loading/gpu_choice.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "engine/loading/gpu_trial.h"
#include "engine/loading/memory_plan.h"

namespace weir {
namespace {

GpuTeam with_shares(const std::vector<Gpu>& gpus, const std::vector<double>& shares) {
  if (shares.empty()) return {gpus};
  GpuTeam team;
  for (size_t index = 0; index < std::min(gpus.size(), shares.size()); ++index) {
    if (shares[index] == 0) continue;
    team.gpus.push_back(gpus[index]);
    team.shares.push_back(shares[index]);
  }
  return team;
}

GpuTeam named_team(const std::vector<Gpu>& found, const DeviceOptions& options, const std::string& source) {
  std::vector<Gpu> named;
  for (const int index : options.indices) {
    if (index >= std::ssize(found))
      throw LoadError("{}: there is no vulkan:{} among {} devices; see `weir devices`", source, index, found.size());
    named.push_back(found[index]);
  }
  if (named.size() == 1) return {named};
  if (!options.shares.empty() && options.shares.size() != named.size()) {
    throw LoadError("{}: {} has {} shares, but {} names {} GPUs", source, option::kGpuShares, options.shares.size(),
                    option::kDevice, named.size());
  }
  return with_shares(named, options.shares);
}

// One that cannot be tried is left for the loader to report.
bool is_slower_than_cpu(const Machine& machine, const Gpu& gpu) try {
  const GpuSpeed speed = speed_over_cpu(machine, gpu);
  if (!speed.is_faster()) {
    logger().info("not using {}: it reads prompts at {:.2f} and generates at {:.2f} times the CPU's speed",
                  gpu.description(), speed.prefill, speed.decode);
  }
  return !speed.is_faster();
} catch (const Error&) {
  return false;
}

}  // namespace

std::string GpuTeam::description() const {
  std::string text;
  for (const Gpu& gpu : gpus) text += (text.empty() ? "" : " and ") + gpu.description();
  return text;
}

std::vector<GpuTeam> choose_gpus(Machine& machine, const DeviceOptions& options, size_t wanted_bytes,
                                 const std::string& source) {
  const bool is_automatic = options.kind == DeviceKind::automatic;
  if (options.kind == DeviceKind::cpu || (is_automatic && options.gpu_layers == 0)) return {};
  const GpuList found = machine.list_gpus(Company::absent);
  if (!is_automatic && found.gpus.empty())
    throw LoadError("{}: {} vulkan cannot be used: {}", source, option::kDevice, found.absence);
  if (!options.indices.empty()) return {named_team(found.gpus, options, source)};

  std::vector<Gpu> gpus = found.gpus;
  const auto is_software = [](const Gpu& gpu) { return gpu.kind == GpuKind::software; };
  if (is_automatic || !std::ranges::all_of(gpus, is_software)) std::erase_if(gpus, is_software);
  if (gpus.empty() && (options.gpu_layers || options.cpu_expert_layers))
    logger().warn("no layer runs on a GPU: {}", found.absence.empty() ? "Vulkan finds only software" : found.absence);
  std::vector<GpuTeam> teams;
  if (options.shares.size() > gpus.size()) {
    logger().warn("{} changes nothing: it has {} shares, for {} GPUs", option::kGpuShares, options.shares.size(),
                  gpus.size());
  } else if (options.shares.size() > 1) {
    // The shares count the discrete GPUs first, as llama.cpp's do.
    std::ranges::stable_sort(gpus, {}, &Gpu::kind);
    return {with_shares(gpus, options.shares)};
  }

  std::ranges::stable_sort(gpus, [](const Gpu& first, const Gpu& second) {
    return std::pair(first.kind, second.memory_bytes) < std::pair(second.kind, first.memory_bytes);
  });
  GpuTeam growing;
  size_t room = 0;
  for (const Gpu& gpu : gpus) {
    // Whoever says what goes on a GPU wants it used.
    const bool is_wanted = !is_automatic || options.gpu_layers || options.cpu_expert_layers;
    if (!is_wanted && is_slower_than_cpu(machine, gpu)) continue;
    if (is_automatic || teams.empty()) teams.push_back({{gpu}});
    if (room >= wanted_bytes || gpu.kind != GpuKind::discrete || !gpu.lack.empty()) continue;
    growing.gpus.push_back(gpu);
    room += usable_bytes(gpu.free_bytes);
  }
  if (is_automatic && growing.gpus.size() > 1) teams.insert(teams.begin(), growing);
  return teams;
}

}  // namespace weir

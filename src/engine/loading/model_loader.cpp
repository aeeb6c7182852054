#include "engine/loading/model_loader.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/os/resources.h"
#include "compute/self_test.h"
#include "compute/vulkan/vulkan_backend.h"
#include "formats/checkpoint.h"

namespace weir {
namespace {

// Best first. Throws if the options ask for one and there is none.
std::vector<Gpu> candidate_gpus(const DeviceOptions& options, const std::string& source) {
  const bool is_automatic = options.kind == DeviceKind::automatic;
  if (options.kind == DeviceKind::cpu || (is_automatic && options.gpu_layers == 0)) return {};
  GpuList found = find_gpus();
  std::vector<Gpu>& gpus = found.gpus;
  if (!is_automatic && gpus.empty())
    throw LoadError("{}: {} vulkan cannot be used: {}", source, option::kDevice, found.absence);
  if (options.index) {
    if (*options.index < std::ssize(gpus)) return {gpus[*options.index]};
    throw LoadError("{}: there is no vulkan:{} among {} devices; see `weir devices`", source, *options.index,
                    gpus.size());
  }
  std::stable_sort(gpus.begin(), gpus.end(), [](const Gpu& first, const Gpu& second) {
    return std::pair(first.kind, second.memory_bytes) < std::pair(second.kind, first.memory_bytes);
  });
  if (!is_automatic) return {gpus.front()};
  std::erase_if(gpus, [](const Gpu& gpu) { return gpu.kind == GpuKind::software; });
  if (gpus.empty() && (options.gpu_layers || options.cpu_expert_layers))
    logger().warn("no layer runs on a GPU: {}", found.absence.empty() ? "Vulkan finds only software" : found.absence);
  return gpus;
}

KernelUse kernels_used_by(const Model& model, const PlacedModel& placed) {
  KernelUse use;
  for (const MatrixFacts& matrix : model.facts().matrices) {
    if (placed.placement.is_on_host(matrix)) continue;
    (placed.plan.compact ? use.compact_types : use.weight_types).insert(matrix.type);
    use.experts = use.experts || matrix.is_expert;
  }
  for (const CacheSlot& slot : model.state_spec().cache_slots()) use.caches.push_back(slot.layout);
  for (const RecurrentGroup& group : model.state_spec().recurrent_groups()) use.recurrences.push_back(group.layout);
  return use;
}

size_t less(size_t bytes, size_t taken) { return bytes - std::min(bytes, taken); }

// From 0, where memory is plentiful, up through the slower forms of the weights to a model that cannot run.
int crowding(const ModelLoader& loader, size_t free_bytes) try {
  const MemoryPlan plan = plan_memory(loader.needs(), loader.state_spec(), free_bytes);
  return !plan.repack || plan.resident_experts < 1 ? 2 : plan.compact ? 1 : 0;
} catch (const LoadError&) {
  return 3;
}

}  // namespace

bool crowds_out(Machine& machine, const Checkpoint& checkpoint, const LoadOptions& without, const LoadOptions& with) {
  const size_t free_bytes = machine.free_memory();
  const int crowded = crowding(ModelLoader(machine, checkpoint, with), free_bytes);
  return crowded > 0 && crowded > crowding(ModelLoader(machine, checkpoint, without), free_bytes);
}

ModelLoader::ModelLoader(Machine& machine, const Checkpoint& checkpoint, const LoadOptions& options)
    : machine_(machine), checkpoint_(checkpoint), options_(options), cpu_(machine.open_cpu()) {
  ModelOptions in_place = options_.model;
  in_place.repack = false;
  mapped_ = load_model(checkpoint, *cpu_, in_place);
  options_.workload.chunk = std::max(options_.workload.chunk, options_.towers.chunk);
  needs_ = memory_needs(checkpoint, facts(), options_.workload, options_.logit_rows);
  needs_.tower_bytes = options_.towers.bytes;
  needs_.working_bytes += needs_.tower_bytes;
  // Mapped weights would count against a limit.
  needs_.can_stay_mapped = !options_.model.weights && !has_memory_limit();
  if (has_memory_limit()) needs_.advice += fmt::format(", or raise {}", option::kMemory);
  if (options_.model.weights) needs_.advice += ", or take a GGUF file, which can run from disk";
  needs_.cache_mebibytes = options_.cache_mebibytes;
  if (options_.drafts) needs_.working_bytes += drafting_bytes(mapped_->state_spec(), options_.workload);
}

PlacedModel ModelLoader::load() && {
  const DeviceOptions& device = options_.device;
  for (const Gpu& gpu : candidate_gpus(device, needs_.source)) {
    bool is_planned = false;
    try {
      PlacedModel placed = plan_for(gpu);
      is_planned = true;
      load_on_gpu(gpu, placed);
      return placed;
    } catch (const Error& error) {
      std::string_view cause = error.what();
      if (cause.starts_with(needs_.source + ": ")) cause.remove_prefix(needs_.source.size() + 2);
      if (device.kind == DeviceKind::vulkan || (device.gpu_layers && !is_planned && gpu.lack.empty()))
        throw LoadError("{}: cannot run on {}: {}", needs_.source, gpu.description(), cause);
      logger().warn("not using {}: {}", gpu.description(), cause);
    }
  }
  return load_on_cpu();
}

PlacedModel ModelLoader::load_on_cpu() {
  PlacedModel placed{.needs = needs_, .available_bytes = machine_.free_memory()};
  placed.plan = plan_memory(needs_, mapped_->state_spec(), placed.available_bytes);
  placed.memory = machine_.set_aside(placed.plan.total_bytes);
  if (placed.plan.repack) {
    mapped_.reset();
    options_.model.compact = placed.plan.compact;
    options_.model.resident_experts = placed.plan.resident_experts;
    mapped_ = load_model(checkpoint_, *cpu_, options_.model);
  }
  placed.backend = std::move(cpu_);
  placed.model = std::move(mapped_);
  return placed;
}

PlacedModel ModelLoader::plan_for(const Gpu& gpu) const {
  if (!gpu.lack.empty()) throw Error("it lacks {}", gpu.lack);
  check_step_fits(facts(), options_.workload.chunk, gpu.largest_buffer);
  const StateSpec& spec = mapped_->state_spec();
  const size_t host_available = machine_.free_memory();
  PlacedModel placed{.gpu = gpu.index, .needs = needs_};
  MemoryNeeds& needs = placed.needs;
  needs.can_stay_mapped = false;
  needs.streaming = {};
  needs.working_bytes += GpuBackend::kOwnBytes;
  placed.available_bytes = gpu.shares_memory() ? std::min(gpu.free_bytes, host_available) : gpu.free_bytes;

  placed.towers_on_gpu = options_.towers.may_use_gpu && options_.device.gpu_layers != 0 &&
                         needs.weight_bytes + needs.working_bytes + wanted_state_bytes(needs, spec) <=
                             usable_bytes(placed.available_bytes);
  const size_t host_tower_bytes = placed.towers_on_gpu ? 0 : std::exchange(needs.tower_bytes, 0);
  needs.working_bytes -= host_tower_bytes;

  const size_t reserved = needs.working_bytes + wanted_state_bytes(needs, spec);
  const size_t room = less(usable_bytes(placed.available_bytes), reserved);
  // A compact matrix on the GPU is faster than a wide one beside it.
  const std::vector<MatrixFacts> compact = compacted(facts().matrices);
  placed.placement = place_matrices(compact, options_.device, room);
  const size_t wide_host_bytes = bytes_on_host(facts().matrices, placed.placement);
  const size_t compact_host_bytes = bytes_on_host(compact, placed.placement);
  needs.weight_bytes -= wide_host_bytes;
  needs.widening_bytes -= wide_host_bytes - compact_host_bytes;
  needs.advice =
      options_.device.gpu_layers ? fmt::format("{}, {}", option::kGpuLayers, lighter_workloads()) : lighter_workloads();

  const size_t gpu_bytes = needs.weight_bytes - (needs.weight_bytes > room ? needs.widening_bytes : 0);
  const size_t shared_bytes = gpu.shares_memory() ? gpu_bytes + reserved : 0;
  const size_t host_room = less(usable_bytes(host_available), shared_bytes + needs_.working_bytes - needs.tower_bytes);
  placed.host_repacks = compact_host_bytes <= host_room;
  placed.host_compact = wide_host_bytes > host_room && compact_host_bytes < wide_host_bytes;
  placed.host_bytes = placed.host_compact ? compact_host_bytes : wide_host_bytes;
  const Streaming streaming = Streaming::of(facts().matrices, placed.placement);
  const size_t unstreamed_bytes = placed.host_bytes - streaming.expert_bytes + streaming.staging_bytes;
  if (!placed.host_repacks && unstreamed_bytes <= host_room) {
    placed.host_repacks = true;
    placed.host_resident_experts =
        static_cast<double>(host_room - unstreamed_bytes) / static_cast<double>(streaming.expert_bytes);
    placed.host_bytes = host_room;
  }
  if (!placed.host_repacks && !needs_.can_stay_mapped)
    throw Error("{} of weights fit neither on it nor beside it", format_memory(placed.host_bytes));
  if (gpu.shares_memory() && placed.host_repacks)
    placed.available_bytes = std::min(placed.available_bytes, host_available - placed.host_bytes);
  placed.plan = plan_memory(needs, spec, placed.available_bytes);
  placed.memory = machine_.set_aside(host_tower_bytes + (placed.host_repacks ? placed.host_bytes : 0) +
                                     (gpu.shares_memory() ? placed.plan.total_bytes : 0));
  return placed;
}

void ModelLoader::load_on_gpu(const Gpu& gpu, PlacedModel& placed) const {
  std::unique_ptr<GpuBackend> backend = machine_.open_gpu(gpu);
  backend->test_subgroups();
  placed.backend = std::move(backend);
  run_self_test(kernels_used_by(*mapped_, placed), *placed.backend, *cpu_);
  ModelOptions options = options_.model;
  options.repack = placed.host_repacks;
  options.compact = placed.plan.compact;
  options.compact_on_host = placed.host_compact;
  options.resident_experts = placed.host_resident_experts;
  options.placement = placed.placement;
  placed.model = load_model(checkpoint_, *placed.backend, options);
  placed.backend->wait({});
}

}  // namespace weir

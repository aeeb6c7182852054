#include "engine/loading/model_loader.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/os/resources.h"
#include "compute/kernel_timing.h"
#include "compute/self_test.h"
#include "compute/vulkan/vulkan_backend.h"
#include "engine/loading/rehearsal.h"
#include "engine/loading/team_memory.h"
#include "formats/checkpoint.h"

namespace weir {
namespace {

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

// From where sending a byte takes less time than the CPU takes to multiply by it.
void start_streaming(GpuBackend& gpu, Backend& cpu, bool repacks) {
  constexpr int kTokens = 32;
  const MatrixOptions usual{.type = WeightType::q4_k, .repack = repacks, .on_host = true};
  gpu.stream_from(0);
  const KernelRates streamed = time_product(gpu, usual, kTokens);
  const KernelRates own = time_product(cpu, usual, kTokens);
  gpu.stream_from(own.multiply_adds_per_second / streamed.bytes_per_second);
  logger().info("the CPU's weights stream to the GPU at {:.1f} GB/s, where a matrix meets {:.0f} tokens or more",
                streamed.bytes_per_second / 1e9,
                std::max(2.0, kTokens * own.bytes_per_second / streamed.bytes_per_second));
}

size_t less(size_t bytes, size_t taken) { return bytes - std::min(bytes, taken); }

// From 0, where memory is plentiful, up through the slower forms of the weights to a model that cannot run.
int crowding(const ModelLoader& loader, size_t free_bytes) try {
  const MemoryPlan plan = plan_memory(loader.needs(), loader.state_spec(), free_bytes);
  return !plan.repack || plan.resident_experts < 1 ? 2 : plan.compact ? 1 : 0;
} catch (const LoadError&) {
  return 3;
}

bool is_about_as_good(const PlacedModel& found, const PlacedModel& alone) {
  const auto forms = [](const PlacedModel& placed) {
    return std::tie(placed.plan.repack, placed.plan.compact, placed.placement.host_layers,
                    placed.placement.host_expert_layers, placed.host_repacks, placed.host_compact,
                    placed.towers_on_gpu);
  };
  const auto resident = [](const PlacedModel& placed) {
    return placed.plan.resident_experts * placed.host_resident_experts;
  };
  return forms(found) == forms(alone) && resident(found) >= (resident(alone) < 1 ? 0.9 : 1) * resident(alone) &&
         found.plan.workload.context >= alone.plan.workload.context / 4 * 3;
}

}  // namespace

bool crowds_out(Machine& machine, const Checkpoint& checkpoint, const LoadOptions& without, const LoadOptions& with) {
  const size_t free_bytes = machine.free_memory(Company::absent);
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
  const size_t wanted_bytes =
      needs_.weight_bytes + needs_.working_bytes + GpuBackend::kOwnBytes + wanted_state_bytes(needs_, state_spec());
  for (const GpuTeam& team : choose_gpus(machine_, device, wanted_bytes, needs_.source)) {
    bool is_planned = false;
    try {
      PlacedModel placed = plan_in_company([&](Company company) { return plan_for(team, company); });
      is_planned = true;
      load_on_gpus(team, placed);
      return placed;
    } catch (const Error& error) {
      std::string_view cause = error.what();
      if (cause.starts_with(needs_.source + ": ")) cause.remove_prefix(needs_.source.size() + 2);
      if (device.kind == DeviceKind::vulkan || (device.gpu_layers && !is_planned && team.gpus.front().lack.empty()))
        throw LoadError("{}: cannot run on {}: {}", needs_.source, team.description(), cause);
      logger().warn("not using {}: {}", team.description(), cause);
    }
  }
  return load_on_cpu();
}

PlacedModel ModelLoader::plan_in_company(const std::function<PlacedModel(Company)>& plan) const {
  while (options_.make_room) {
    // Nothing leaves for a model that cannot run anyway.
    const PlacedModel alone = plan(Company::absent);
    try {
      if (PlacedModel found = plan(Company::present); is_about_as_good(found, alone)) return found;
    } catch (const Error& error) {
      logger().debug("making room: {}", error.what());
    }
    if (!options_.make_room()) break;
  }
  return plan(Company::present);
}

PlacedModel ModelLoader::load_on_cpu() {
  PlacedModel placed = plan_in_company([&](Company company) {
    const size_t available = machine_.free_memory(company);
    return PlacedModel{
        .needs = needs_, .plan = plan_memory(needs_, mapped_->state_spec(), available), .available_bytes = available};
  });
  placed.memory = {machine_.set_aside(placed.plan.total_bytes)};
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

PlacedModel ModelLoader::plan_for(GpuTeam team, Company company) const {
  PlacedModel placed{.needs = needs_};
  const GpuList now = machine_.list_gpus(company);
  for (Gpu& gpu : team.gpus) {
    if (gpu.index >= std::ssize(now.gpus)) throw Error("it is gone");
    gpu = now.gpus[gpu.index];
    if (!gpu.lack.empty()) throw Error("it lacks {}", gpu.lack);
    check_step_fits(facts(), options_.workload.chunk, gpu.largest_buffer);
    placed.gpus.push_back(gpu.index);
  }
  const StateSpec& spec = mapped_->state_spec();
  const size_t host_available = machine_.free_memory(company);
  MemoryNeeds& needs = placed.needs;
  needs.can_stay_mapped = false;
  needs.streaming = {};
  needs.working_bytes += GpuBackend::kOwnBytes;
  const TeamMemory memory(team, host_available, needs.working_bytes);
  placed.available_bytes = memory.available_bytes(facts().matrices);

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
  placed.placement.first_layers = split_layers(compact, placed.placement, memory.shares());
  const size_t wide_host_bytes = bytes_on_host(facts().matrices, placed.placement);
  const size_t compact_host_bytes = bytes_on_host(compact, placed.placement);
  needs.weight_bytes -= wide_host_bytes;
  needs.widening_bytes -= wide_host_bytes - compact_host_bytes;
  needs.advice =
      options_.device.gpu_layers ? fmt::format("{}, {}", option::kGpuLayers, lighter_workloads()) : lighter_workloads();

  const bool stays_compact = needs.weight_bytes > room;
  const size_t gpu_bytes = needs.weight_bytes - (stays_compact ? needs.widening_bytes : 0);
  const size_t shared_bytes = memory.host_share(gpu_bytes + reserved);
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
  placed.available_bytes =
      TeamMemory(team, less(host_available, placed.host_repacks ? placed.host_bytes : 0), needs.working_bytes)
          .available_bytes(stays_compact ? compact : facts().matrices, placed.placement, spec);
  placed.plan = plan_memory(needs, spec, placed.available_bytes);
  if (company == Company::absent) return placed;
  placed.memory = {machine_.set_aside(host_tower_bytes + (placed.host_repacks ? placed.host_bytes : 0) +
                                      memory.host_share(placed.plan.total_bytes))};
  const auto divided_bytes = static_cast<double>(placed.plan.total_bytes - needs.working_bytes);
  for (size_t device = 0; device < team.gpus.size(); ++device) {
    const auto share = static_cast<size_t>(memory.shares()[device] * divided_bytes);
    placed.memory.push_back(machine_.set_aside(team.gpus[device], needs.working_bytes + share));
  }
  return placed;
}

void ModelLoader::load_on_gpus(const GpuTeam& team, PlacedModel& placed) const {
  std::vector<std::unique_ptr<GpuBackend>> devices;
  for (const Gpu& gpu : team.gpus) {
    GpuBackend& device = *devices.emplace_back(machine_.open_gpu(gpu));
    device.test_subgroups();
    run_self_test(kernels_used_by(*mapped_, placed), device, *cpu_);
  }
  std::unique_ptr<GpuBackend> joined = make_split_backend(std::move(devices));
  GpuBackend& backend = *joined;
  placed.backend = std::move(joined);
  ModelOptions options = options_.model;
  options.repack = placed.host_repacks;
  options.compact = placed.plan.compact;
  options.compact_on_host = placed.host_compact;
  options.resident_experts = placed.host_resident_experts;
  options.placement = placed.placement;
  placed.model = load_model(checkpoint_, backend, options);

  ModelRehearsal rehearsal(backend, *placed.model, options_.workload.chunk);
  rehearsal.check_routes();
  if (placed.host_bytes == 0 || !options_.device.streams) return;
  if (rehearsal.streams_exactly()) {
    start_streaming(backend, *cpu_, placed.host_repacks);
  } else {
    logger().info("prompts leave the CPU's weights there: the GPU rounds differently, and would change the logits");
  }
  backend.release_idle();
}

}  // namespace weir

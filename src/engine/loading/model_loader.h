// Takes a checkpoint to a model that runs: chooses the device, tests it, plans the memory, and loads the weights.
#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "engine/loading/gpu_choice.h"
#include "engine/loading/memory_plan.h"
#include "engine/loading/placement.h"
#include "engine/machine.h"

namespace weir {

struct TowerNeeds {
  size_t bytes = 0;  // of weights and for work
  int chunk = 0;     // the rows that one step must be able to hold
  bool may_use_gpu = true;
};

struct LoadOptions {
  ModelOptions model;  // without the weights' forms and `placement`, which are planned
  DeviceOptions device;
  Workload workload;  // these two as in MemoryNeeds
  std::optional<int> cache_mebibytes;
  int logit_rows = 1;
  bool drafts = false;
  TowerNeeds towers;
  std::function<bool()> make_room;  // as in EngineOptions
};

struct PlacedModel {
  std::vector<Machine::Claim> memory;
  std::unique_ptr<Backend> backend;
  std::unique_ptr<Model> model;
  std::vector<int> gpus;  // their indices

  // Of the devices that hold the state.
  MemoryNeeds needs;
  MemoryPlan plan;
  size_t available_bytes = 0;

  // What a GPU leaves to the CPU.
  Placement placement;
  size_t host_bytes = 0;
  bool host_repacks = true;
  bool host_compact = false;
  double host_resident_experts = 1;
  bool towers_on_gpu = false;  // only where they push nothing off it
};

class ModelLoader {
 public:
  // Binds the weights where they lie. That costs next to nothing, checks them, and tells what they will need. The
  // machine and the checkpoints must outlive it. Throws LoadError.
  ModelLoader(Machine& machine, const Checkpoint& checkpoint, const LoadOptions& options);

  const ModelFacts& facts() const { return mapped_->facts(); }
  const StateSpec& state_spec() const { return mapped_->state_spec(); }
  const MemoryNeeds& needs() const { return needs_; }

  // Logs each GPU that it passes over. Throws LoadError.
  PlacedModel load() &&;

 private:
  // Makes room until the model runs about as well as it would alone, or nothing more can leave.
  PlacedModel plan_in_company(const std::function<PlacedModel(Company)>& plan) const;
  PlacedModel load_on_cpu();
  // The result claims its memory only in company.
  PlacedModel plan_for(GpuTeam team, Company company) const;
  void load_on_gpus(const GpuTeam& team, PlacedModel& placed) const;

  Machine& machine_;
  const Checkpoint& checkpoint_;
  LoadOptions options_;
  std::unique_ptr<Backend> cpu_;
  std::unique_ptr<Model> mapped_;
  MemoryNeeds needs_;
};

// Whether a companion would leave the model a slower form of its weights, or no room at all. Throws LoadError if the
// model cannot be bound with it.
bool crowds_out(Machine& machine, const Checkpoint& checkpoint, const LoadOptions& without, const LoadOptions& with);

}  // namespace weir

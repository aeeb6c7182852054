// Which towers a model is loaded with.
#pragma once

#include <optional>

#include "engine/engine.h"
#include "engine/loading/model_loader.h"
#include "formats/checkpoint.h"

namespace weir {

struct ChosenTowers {
  Checkpoint stored;
  std::unique_ptr<Backend> cpu;
  Towers towers;  // on that
  TowerNeeds needs;
};

// The tower's own, under the options. Unless those say otherwise, one that would fill the context gets half of it.
ImageBudgets image_budgets(const VisionTower& tower, const MediaOptions& options, int context);

// Those that the options name, or else the model's own, or else the first nearby that fit. What was found unasked and
// does not fit is passed over with a note. `plain` is how the model would be loaded without any. Throws LoadError.
std::optional<ChosenTowers> choose_towers(Machine& machine, const Checkpoint& model, const Tokenizer& tokenizer,
                                          const EngineOptions& options, const LoadOptions& plain);

}  // namespace weir

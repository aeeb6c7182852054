#pragma once

#include "engine/engine.h"
#include "engine/loading/model_loader.h"
#include "engine/loading/tower_choice.h"
#include "state/state_spec.h"

namespace weir {

// Logs where a model runs, and its memory plan.
void log_loaded(const EngineFacts& facts, const PlacedModel& placed);

void log_towers(const EngineFacts& facts, const ChosenTowers& chosen, bool on_gpu);

// Logs the cache's types and size, and warns of types that are known to hurt.
void log_cache_types(const CacheChoice& choice, const StateSpec& spec);

}  // namespace weir

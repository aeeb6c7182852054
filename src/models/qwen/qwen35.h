// What Qwen's files, its model, its tower and its draft head need of each other.
#pragma once

#include "models/family.h"

namespace weir {

FamilyFiles qwen35_files();
Checkpoint spell_qwen35_towers(const Checkpoint& stored);
void bind_qwen35_towers(TowerBinder& binder, Towers& towers);

// The head's block, which declares a cache of its own.
std::unique_ptr<Layers> bind_qwen35_head_layers(Binder& binder, StateSpec& state);

std::unique_ptr<DraftHead> bind_qwen35_head(Binder& binder, const DraftTarget& target);

}  // namespace weir

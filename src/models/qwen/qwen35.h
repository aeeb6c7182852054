// What Qwen's files, its model, its tower and its draft head need of each other.
#pragma once

#include "models/family.h"

namespace weir {

inline constexpr const char* kQwen4 = "qwen4exp";
// A bool for Qwen4, false when absent: DeltaNet's output gate is SiLU, and not the sigmoid.
inline constexpr const char* kSiluOutputGate = "weir.silu_output_gate";

FamilyFiles qwen35_files();
FamilyFiles qwen4_files();
// What Qwen4's files share with Qwen3.5's. `tensors` also gives the names of a head that a snapshot holds.
SnapshotTranslation translate_qwen(const TextConfig& config, bool experts,
                                   std::span<const std::string_view> attention_types);
std::optional<Checkpoint> extract_qwen_head(const Checkpoint& file, TensorRules tensors);
Checkpoint spell_qwen35_towers(const Checkpoint& stored);
void bind_qwen35_towers(TowerBinder& binder, Towers& towers);

// The head's block, which declares a cache of its own.
std::unique_ptr<Layers> bind_qwen35_head_layers(Binder& binder, StateSpec& state);

std::unique_ptr<DraftHead> bind_qwen35_head(Binder& binder, const DraftTarget& target);

}  // namespace weir

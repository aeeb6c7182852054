#pragma once

#include <filesystem>

#include "formats/checkpoint.h"
#include "formats/snapshot/translation.h"

namespace weir {

// By a tensor's stored name.
bool is_weight_of(CheckpointPart part, std::string_view name);
// Those of one part of a snapshot, by their stored names.
std::map<std::string, WeightData> read_stored_tensors(const std::filesystem::path& folder, CheckpointPart part);

// Adds the text model's tensors under GGUF's names. One that no rule knows is refused: it would change the output.
void add_translated_tensors(const std::map<std::string, WeightData>& stored, TensorRules rules, Checkpoint& checkpoint);

// Adds a part's tensors as they are, but for a "model." before their names.
void add_stored_tensors(const std::filesystem::path& folder, CheckpointPart part, Checkpoint& checkpoint);

}  // namespace weir

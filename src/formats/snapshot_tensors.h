#pragma once

#include <filesystem>

#include "formats/checkpoint.h"
#include "formats/families/translation.h"

namespace weir {

// Adds the text model's tensors under GGUF's names. One that no rule knows is refused: it would change the output.
void add_snapshot_tensors(const std::filesystem::path& folder, const Translation& translation, Checkpoint& checkpoint);

}  // namespace weir

#pragma once

#include <filesystem>

#include "formats/checkpoint.h"

namespace weir {

// Reads a GGUF file of version 2 or 3. Any shard stands for the whole model.
Checkpoint read_gguf(const std::filesystem::path& path, CheckpointPart part = CheckpointPart::model);

}  // namespace weir

// Both functions throw LoadError, and name whatever they do not support.
#pragma once

#include <filesystem>

#include "text/tokenizer.h"

namespace weir {

class Checkpoint;

// From a GGUF's metadata, or from the files beside a snapshot's weights.
Tokenizer load_tokenizer(const Checkpoint& checkpoint);

// From tokenizer.json, and from tokenizer_config.json, generation_config.json and config.json where they exist.
Tokenizer load_tokenizer(const std::filesystem::path& folder);

}  // namespace weir

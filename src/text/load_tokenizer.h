// Both functions throw LoadError, and name whatever they do not support.
#pragma once

#include <filesystem>

#include "text/tokenizer.h"

namespace weir {

struct Checkpoint;

// From a GGUF's metadata, or from the files beside a snapshot's weights. A `folder` overrides both. The checkpoint's
// stop tokens count either way.
Tokenizer load_tokenizer(const Checkpoint& checkpoint, const std::filesystem::path& folder = {});

// From the folder's tokenizer.json, and its tokenizer_config.json if it has one.
Tokenizer load_tokenizer(const std::filesystem::path& folder);

}  // namespace weir

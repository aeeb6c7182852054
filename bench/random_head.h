#pragma once

#include "formats/checkpoint.h"

namespace weir {

// A draft head of the real shape for a Gemma 4 or Qwen3.5 model, whose guesses are worthless. Gemma's has the sizes of
// the assistants of E2B and E4B, in Q8_0. Qwen's block is a copy of the model's last layer.
Checkpoint random_head(const Checkpoint& model);

}  // namespace weir

// Multi-token prediction heads come in many layouts. As a Checkpoint each family's has one:
//
// - Gemma's assistant is as llama.cpp writes it, and may have kCentroids, kTokenOrdering and "centroid_top_k".
// - Qwen's head is a model of one attention block, "blk.0", with the "nextn." tensors and no embedding. Its
//   "target_block_count" is that of the model that it was made for, and so is "vocab_size" if the file tells it.
#pragma once

#include "formats/checkpoint.h"

namespace weir {

inline constexpr const char* kGemmaAssistant = "gemma4-assistant";
// [centroids, width]
inline constexpr const char* kCentroids = "masked_embd_centroids.weight";
// [1, vocabulary]: the tokens of the first centroid, then those of the second, and so on.
inline constexpr const char* kTokenOrdering = "masked_embd_ordering";

// Throws LoadError if `file` holds no head.
Checkpoint extract_draft_head(const Checkpoint& file);

}  // namespace weir

// The parts of requests for embeddings that the protocols spell alike.
#pragma once

#include "protocols/fields/fields.h"
#include "serving/embedding.h"

namespace weir {

// A text, an array of token ids, or an array of either. The texts refer to the request's JSON.
std::vector<EmbeddingInput> read_embedding_inputs(const Field& input);

// Reads `dimensions`, and Ollama's `truncate` or vLLM's `truncate_prompt_tokens`.
EmbeddingOptions read_embedding_options(const Field& body);

Json describe_vector(std::span<const float> values);

}  // namespace weir

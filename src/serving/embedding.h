// Embeddings and ranks, for every door. Both throw RequestError, ContextExceededError and CancelledError.
#pragma once

#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "engine/embedder.h"

namespace weir {

inline constexpr size_t kMostPassages = 1 << 16;  // of one request

// A text, or all of the model's tokens for it.
using EmbeddingInput = std::variant<std::string_view, std::vector<Token>>;

struct EmbeddingOptions {
  // If it is set, a text that has more tokens than this or than the context loses its end. Otherwise that is an error.
  std::optional<int> truncation;
  int dimensions = 0;  // to keep, from the first on; 0 keeps all
};

struct Embeddings {
  std::vector<float> values;  // [inputs, dimensions]
  int dimensions = 0;
  int64_t tokens = 0;

  size_t count() const { return values.size() / dimensions; }
  std::span<const float> row(size_t index) const { return std::span(values).subspan(index * dimensions, dimensions); }
};

// Each vector has the length 1.
Embeddings embed(const Embedder& model, std::span<const EmbeddingInput> inputs, const EmbeddingOptions& options = {});

// One value for each document: a reranker's score, or the cosine of an embedding model's vectors.
Embeddings rerank(const Embedder& model, std::string_view query, std::span<const std::string_view> documents,
                  std::optional<int> truncation = {});

}  // namespace weir

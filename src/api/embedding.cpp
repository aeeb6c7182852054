#include "serving/embedding.h"

#include <limits>

#include "api/boundary.h"
#include "api/model.h"

namespace weir::api {
namespace {

std::vector<std::string_view> read_texts(const char* const* texts, const size_t* lengths, size_t count) {
  std::vector<std::string_view> read(count);
  for (size_t index = 0; index < count; ++index) {
    const char* const text = (&required(texts, "texts"))[index];
    if (lengths == nullptr && text != nullptr) read[index] = text;
    if (lengths != nullptr && lengths[index] > 0) read[index] = {&required(text, "a text"), lengths[index]};
  }
  return read;
}

std::optional<int> read_truncation(uint32_t flags) {
  if (flags > WEIR_EMBED_TRUNCATE) throw RequestError("unknown flags {}", flags);
  return flags == 0 ? std::nullopt : std::optional(std::numeric_limits<int>::max());
}

void hand_over(const Embeddings& results, float* values, const char* name) {
  if (!results.values.empty()) std::ranges::copy(results.values, &required(values, name));
}

}  // namespace
}  // namespace weir::api

weir_error* weir_embed(weir_model* model, const char* const* texts, const size_t* lengths, size_t count, uint32_t flags,
                       float* vectors) {
  using namespace weir::api;
  return guarded([&] {
    const std::vector<std::string_view> read = read_texts(texts, lengths, count);
    const std::vector<weir::EmbeddingInput> inputs(read.begin(), read.end());
    hand_over(embed(required(model, "model").loaded->embedder(), inputs, {read_truncation(flags)}), vectors, "vectors");
  });
}

weir_error* weir_rerank(weir_model* model, const char* query, const char* const* texts, const size_t* lengths,
                        size_t count, uint32_t flags, float* scores) {
  using namespace weir::api;
  return guarded([&] {
    hand_over(rerank(required(model, "model").loaded->embedder(), query == nullptr ? "" : query,
                     read_texts(texts, lengths, count), read_truncation(flags)),
              scores, "scores");
  });
}

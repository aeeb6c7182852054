#include "serving/catalog/model_card.h"

#include <algorithm>
#include <map>

#include "models/encoders/encoder.h"

namespace weir {

ModelCard read_card(const Checkpoint& checkpoint) {
  std::error_code gone;
  ModelCard card{.architecture = checkpoint.architecture(),
                 .trained_context = checkpoint.metadata.get(checkpoint.architecture() + ".context_length", 0),
                 .is_gguf = checkpoint.tokenizer_file.empty(),
                 .modified = std::filesystem::last_write_time(checkpoint.source(), gone)};
  if (is_encoder(checkpoint)) card.use = is_reranker(checkpoint) ? ModelUse::reranking : ModelUse::embedding;
  std::map<WeightType, int64_t> counts{{WeightType::f32, 0}};
  for (const auto& [name, data] : checkpoint.tensors) {
    const int64_t count = std::ssize(data.matrices) * data.rows * data.columns;
    counts[data.type] += count;
    card.parameters += count;
    card.bytes += data.bytes();
  }
  const auto commonest = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
  card.weight_type = describe(commonest->first).name;
  return card;
}

}  // namespace weir

// Where ../shared/miniatures exists, each snapshot there has to translate to what llama.cpp's converter made of it.
#include <algorithm>

#include "formats/test_files.h"

namespace weir {
namespace {

void expect_same_keys(const Checkpoint& snapshot, const Checkpoint& gguf) {
  const std::string prefix = gguf.architecture() + ".";
  const int layers = snapshot.metadata.get<int>(prefix + "block_count");
  EXPECT_EQ(layers,
            gguf.metadata.get<int>(prefix + "block_count") - gguf.metadata.get(prefix + "nextn_predict_layers", 0));
  for (const auto& entry : gguf.metadata.entries()) {
    const std::string& key = entry.first;
    if (!key.starts_with(prefix) || key.ends_with("block_count") || key.ends_with("nextn_predict_layers") ||
        key.ends_with("dimension_sections"))
      continue;
    // The converter writes these even where no layer reads them.
    if (key.starts_with(prefix + "ssm.") && gguf.metadata.get<int>(prefix + "full_attention_interval") == 1) continue;
    EXPECT_EQ(snapshot.metadata.per_layer<float>(key, layers), gguf.metadata.per_layer<float>(key, layers)) << key;
  }
  EXPECT_EQ(snapshot.metadata.get<std::string>("tokenizer.chat_template"),
            gguf.metadata.get<std::string>("tokenizer.chat_template"));
}

void expect_same_tensors(Checkpoint snapshot, const Checkpoint& gguf) {
  const int layers = snapshot.metadata.get<int>(gguf.architecture() + ".block_count");
  for (int layer = 0; layer < layers; ++layer) {
    const std::string block = "blk." + std::to_string(layer) + ".";
    if (gguf.find(block + "ffn_gate_exps.weight") == nullptr) continue;
    const WeightData fused = snapshot.tensors.extract(block + "ffn_gate_up_exps.weight").mapped();
    snapshot.tensors[block + "ffn_gate_exps.weight"] = fused.slice_rows(0, fused.rows / 2);
    snapshot.tensors[block + "ffn_up_exps.weight"] = fused.slice_rows(fused.rows / 2, fused.rows / 2);
  }
  size_t compared = 0;
  for (const auto& [name, data] : gguf.tensors) {
    if (name.starts_with("blk." + std::to_string(layers) + ".")) continue;
    const WeightData& translated =
        snapshot.tensor(name, data.rows, data.columns, static_cast<int>(data.matrices.size()));
    EXPECT_EQ(translated.type, data.type) << name;
    std::vector<float> found = translated.to_floats();
    std::vector<float> expected = data.to_floats();
    // The converter permutes value heads.
    if (name.find("ssm_") != std::string::npos || name.ends_with("attn_qkv.weight") ||
        name.ends_with("attn_gate.weight")) {
      std::sort(found.begin(), found.end());
      std::sort(expected.begin(), expected.end());
    }
    if (name.ends_with("ssm_a")) {
      EXPECT_THAT(found, testing::Pointwise(testing::FloatEq(), expected)) << name;
    } else {
      EXPECT_TRUE(found == expected) << name;
    }
    ++compared;
  }
  EXPECT_EQ(compared, snapshot.tensors.size());
}

TEST(Miniatures, SnapshotsTranslateAsTheConverterDoes) {
  const std::filesystem::path miniatures = WEIR_TEST_DATA "/../../../shared/miniatures";
  if (!std::filesystem::exists(miniatures)) GTEST_SKIP() << "needs ../shared/miniatures";
  for (const auto& folder : std::filesystem::directory_iterator(miniatures)) {
    if (!std::filesystem::exists(folder.path() / "hf")) continue;
    SCOPED_TRACE(folder.path());
    const Checkpoint snapshot = read_checkpoint(folder.path() / "hf");
    const Checkpoint gguf = read_checkpoint(folder.path() / "model.gguf");
    expect_same_keys(snapshot, gguf);
    expect_same_tensors(snapshot, gguf);
  }
}

}  // namespace
}  // namespace weir

// Every variant computes what transformers does, however its checkpoint lays the weights out.
#include <algorithm>
#include <functional>

#include "models/binder.h"
#include "models/runner.h"

namespace weir {
namespace {

Deviation deviation_from(const Golden& expected, const Checkpoint& checkpoint, const ModelOptions& options = {}) {
  return deviation(rows_at(Runner(checkpoint, options).score(expected.tokens), expected.positions),
                   expected.log_probabilities);
}

class Agreement : public ::testing::TestWithParam<const char*> {
 protected:
  const Golden& expected = golden(GetParam());
};

TEST_P(Agreement, LongPrompt) { EXPECT_LT(deviation_from(expected, expected.checkpoint).largest, kFloatTolerance); }

TEST_P(Agreement, GreedyDecoding) {
  Runner runner(expected.checkpoint);
  expect_greedy_agrees(runner, expected);
}

TEST_P(Agreement, QuantisedAtLoad) {
  const double fine = deviation_from(expected, expected.checkpoint, {.weights = WeightType::q8_0}).mean;
  const double coarse = deviation_from(expected, expected.checkpoint, {.weights = WeightType::q4_0}).mean;
  EXPECT_LT(fine, 0.1);
  EXPECT_GT(coarse, fine);
  EXPECT_LT(coarse, 1);
}

INSTANTIATE_TEST_SUITE_P(Variants, Agreement, ::testing::ValuesIn(kVariants),
                         [](const auto& info) { return std::string(info.param); });

enum class Axis { rows, columns };

// Along `axis`, the new index i holds what source(i) held.
void reorder(Checkpoint& checkpoint, const std::string& name, Axis axis, const std::function<int(int)>& source) {
  WeightData& data = checkpoint.tensors.at(name);
  const std::vector<float> before = data.to_floats();
  std::vector<float> after;
  for (int row = 0; row < data.rows; ++row) {
    for (int column = 0; column < data.columns; ++column)
      after.push_back(
          before.at(axis == Axis::rows ? source(row) * data.columns + column : row * data.columns + source(column)));
  }
  data = WeightData::from_floats(after, data.rows, data.columns);
}

// As llama.cpp's converter does: value heads go from [key head][repeat] to [repeat][key head].
Checkpoint with_tiled_value_heads(Checkpoint checkpoint) {
  const auto setting = [&](const char* key) { return checkpoint.metadata.get<int>(checkpoint.architecture() + key); };
  const int key_heads = setting(".ssm.group_count");
  const int value_heads = setting(".ssm.time_step_rank");
  const int value_size = setting(".ssm.inner_size") / value_heads;
  const auto heads = [&](int size, int first) {
    return [=](int index) {
      if (index < first) return index;
      const int head = (index - first) / size;
      return first + (head % key_heads * (value_heads / key_heads) + head / key_heads) * size + (index - first) % size;
    };
  };
  const int first_value = 2 * key_heads * setting(".ssm.state_size");
  for (int layer = 0; layer < setting(".block_count"); ++layer) {
    const std::string block = block_name(layer);
    if (checkpoint.find(block + "ssm_a") == nullptr) continue;
    reorder(checkpoint, block + "attn_qkv.weight", Axis::rows, heads(value_size, first_value));
    reorder(checkpoint, block + "ssm_conv1d.weight", Axis::rows, heads(value_size, first_value));
    reorder(checkpoint, block + "attn_gate.weight", Axis::rows, heads(value_size, 0));
    reorder(checkpoint, block + "ssm_out.weight", Axis::columns, heads(value_size, 0));
    reorder(checkpoint, block + "ssm_alpha.weight", Axis::rows, heads(1, 0));
    reorder(checkpoint, block + "ssm_beta.weight", Axis::rows, heads(1, 0));
    reorder(checkpoint, block + "ssm_a", Axis::columns, heads(1, 0));
    reorder(checkpoint, block + "ssm_dt.bias", Axis::columns, heads(1, 0));
  }
  return checkpoint;
}

// The reordered weights are wrong until the metadata says so, and right from then on.
void expect_order_follows(const char* key, const Golden& expected, Checkpoint checkpoint) {
  EXPECT_GT(deviation_from(expected, checkpoint).largest, 20 * kFloatTolerance);
  checkpoint.metadata.erase(key);
  EXPECT_LT(deviation_from(expected, checkpoint).largest, kFloatTolerance);
}

TEST(Layout, ValueHeadsInGgufOrder) {
  for (const char* const variant : {"qwen_dense", "qwen_experts", "qwen_ends_recurrent"}) {
    SCOPED_TRACE(variant);
    expect_order_follows(kGroupedValueHeads, golden(variant), with_tiled_value_heads(golden(variant).checkpoint));
  }
}

TEST(Layout, RotaryPairsInGgufOrder) {
  Checkpoint checkpoint = golden("llama").checkpoint;
  const auto interleaved = [](int row) { return row / 32 * 32 + row % 2 * 16 + row % 32 / 2; };
  for (const char* const name : {"attn_q.weight", "attn_k.weight"})
    for (const int layer : {0, 1}) reorder(checkpoint, block_name(layer) + name, Axis::rows, interleaved);
  expect_order_follows(kSplitRotaryPairs, golden("llama"), checkpoint);
}

void expect_same_model(const Golden& original, const Checkpoint& changed) {
  const auto tokens = std::span(original.tokens).first(50);
  EXPECT_TRUE(identical(Runner(changed).score(tokens), Runner(original.checkpoint).score(tokens)));
}

TEST(Layout, FusedExpertsEqualSeparateOnes) {
  Checkpoint checkpoint = golden("gemma_experts").checkpoint;
  for (const int layer : {0, 1, 2}) {
    const std::string block = block_name(layer);
    const WeightData fused = checkpoint.tensor(block + "ffn_gate_up_exps.weight");
    checkpoint.tensors.erase(block + "ffn_gate_up_exps.weight");
    checkpoint.tensors[block + "ffn_gate_exps.weight"] = fused.slice_rows(0, 32);
    checkpoint.tensors[block + "ffn_up_exps.weight"] = fused.slice_rows(32, 32);
  }
  expect_same_model(golden("gemma_experts"), checkpoint);
}

TEST(Layout, UnusedKeyAndValueWeightsChangeNothing) {
  Checkpoint checkpoint = golden("gemma_e").checkpoint;
  for (const char* const name : {"attn_k.weight", "attn_v.weight", "attn_k_norm.weight"}) {
    for (const int layer : {4, 5})
      ASSERT_TRUE(
          checkpoint.tensors.emplace(block_name(layer) + name, checkpoint.tensor(block_name(layer - 4) + name)).second);
  }
  expect_same_model(golden("gemma_e"), checkpoint);
}

TEST(Layout, PredictionBlockChangesNothing) {
  Checkpoint checkpoint = golden("qwen_dense").checkpoint;
  checkpoint.metadata.set("qwen35.block_count", int64_t{5});
  checkpoint.metadata.set("qwen35.nextn_predict_layers", int64_t{1});
  checkpoint.metadata.erase("qwen35.attention.recurrent_layers");
  checkpoint.metadata.set("qwen35.full_attention_interval", int64_t{4});
  checkpoint.tensors["blk.4.attn_q.weight"] = checkpoint.tensor("blk.3.attn_q.weight");
  expect_same_model(golden("qwen_dense"), checkpoint);
}

// A snapshot lists its DeltaNet layers, where most GGUF files give only the interval.
TEST(Layout, IntervalEqualsTheListOfLayers) {
  for (const char* const variant : {"qwen_dense", "qwen_experts", "qwen_ends_recurrent", "qwen_no_attention",
                                    "qwen_attention_only", "qwen_attention_only_experts"}) {
    Checkpoint checkpoint = golden(variant).checkpoint;
    checkpoint.metadata.erase(checkpoint.architecture() + ".attention.recurrent_layers");
    expect_same_model(golden(variant), checkpoint);
  }
}

}  // namespace
}  // namespace weir

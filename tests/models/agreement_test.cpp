// Every variant computes what transformers does, however its checkpoint lays the weights out.
#include <algorithm>

#include "formats/gguf/conventions.h"
#include "formats/rope_overrides.h"
#include "models/binder.h"
#include "models/gguf_order.h"
#include "models/runner.h"

namespace weir {
namespace {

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

TEST(ScaledRope, AgreesAndLengthensTheContext) {
  for (const char* const variant : kScaledVariants) {
    const Golden& expected = golden(variant);
    EXPECT_LT(deviation_from(expected, expected.checkpoint).largest, kChangedTolerance) << variant;
    Checkpoint plain = expected.checkpoint;
    override_rope({.scaling = "none"}, plain.metadata);
    EXPECT_GT(deviation_from(expected, plain).largest, 20 * kFloatTolerance) << variant;
    EXPECT_EQ(Runner(expected.checkpoint).model->facts().trained_context, 4096);
  }
  for (const char* const scaling : {"yarn", "linear"}) {
    Checkpoint longer = golden("qwen_dense").checkpoint;
    override_rope({.scaling = scaling, .factor = 2.5}, longer.metadata);
    EXPECT_EQ(Runner(longer).model->facts().trained_context, 10240);
  }
}

TEST(ScaledRope, OverridesEqualTheConfiguration) {
  Checkpoint yarn = golden("qwen_attention_only").checkpoint;
  override_rope({.scaling = "yarn", .factor = 4, .base = 1e4, .original_context = 128}, yarn.metadata);
  EXPECT_LT(deviation_from(golden("qwen_yarn"), yarn).largest, kFloatTolerance);
  Checkpoint linear = golden("llama").checkpoint;
  override_rope({.factor = 3}, linear.metadata);
  EXPECT_LT(deviation_from(golden("llama_linear"), linear).largest, kChangedTolerance);
}

// The reordered weights are right only if the metadata says so.
void expect_order_follows(const char* key, const Golden& expected) {
  Checkpoint checkpoint = in_gguf_order(expected.checkpoint);
  EXPECT_LT(deviation_from(expected, checkpoint).largest, kFloatTolerance);
  checkpoint.metadata.set(key, true);
  EXPECT_GT(deviation_from(expected, checkpoint).largest, 20 * kFloatTolerance);
}

TEST(Layout, ValueHeadsInGgufOrder) {
  for (const char* const variant : {"qwen_dense", "qwen_experts", "qwen_ends_recurrent"}) {
    SCOPED_TRACE(variant);
    expect_order_follows(kGroupedValueHeads, golden(variant));
  }
}

TEST(Layout, RotaryPairsInGgufOrder) { expect_order_follows(kSplitRotaryPairs, golden("llama")); }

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

TEST(Layout, JoinedMixersEqualSeparateOnes) {
  Checkpoint checkpoint = golden("qwen4_experts").checkpoint;
  for (const std::string mixer : {"blk.0.hc_attn_", "blk.1.hc_ffn_"}) {
    const WeightData down = checkpoint.tensors.extract(mixer + "down.weight").mapped();
    const WeightData inject = checkpoint.tensors.extract(mixer + "inject.weight").mapped();
    std::vector<float> values = down.to_floats();
    for (const float value : inject.to_floats()) values.push_back(value);
    checkpoint.tensors[mixer + "down_inject.weight"] =
        WeightData::from_floats(values, down.rows + inject.rows, down.columns);
  }
  split_joined_tensors(checkpoint, true);
  expect_same_model(golden("qwen4_experts"), checkpoint);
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

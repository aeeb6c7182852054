// What loads, works. What cannot is refused at load, in one line that names the file and the cause.
#include <gmock/gmock.h>

#include <cmath>

#include "base/error.h"
#include "models/runner.h"

namespace weir {
namespace {

void expect_refused(const Checkpoint& checkpoint, const std::string& cause, const ModelOptions& options = {}) {
  using namespace ::testing;
  EXPECT_THAT([&] { const Runner runner(checkpoint, options); },
              ThrowsMessage<LoadError>(AllOf(StartsWith(checkpoint.source()), HasSubstr(cause), Not(HasSubstr("\n")))));
}

Checkpoint with_setting(const char* variant, const std::string& key, const Metadata::Value& value) {
  Checkpoint checkpoint = golden(variant).checkpoint;
  checkpoint.metadata.set(checkpoint.architecture() + "." + key, value);
  return checkpoint;
}

Checkpoint with_tensor(const char* variant, const std::string& name, int rows, int columns, float value = 1) {
  Checkpoint checkpoint = golden(variant).checkpoint;
  checkpoint.tensors[name] =
      WeightData::from_floats(std::vector<float>(static_cast<size_t>(rows) * columns, value), rows, columns);
  return checkpoint;
}

class Damage : public ::testing::TestWithParam<const char*> {
 protected:
  const Golden& source = golden(GetParam());
  const ModelOptions quick{.repack = false};
};

TEST_P(Damage, AnySettingIsRefusedOrRuns) {
  const Metadata::Value values[]{int64_t{0},  int64_t{-1},      int64_t{1},           int64_t{3},
                                 int64_t{48}, int64_t{96},      int64_t{1} << 30,     int64_t{1} << 40,
                                 1e-42,       std::string("x"), Metadata::Integers{1}};
  int refusals = 0;
  for (const auto& [key, original] : source.checkpoint.metadata.entries()) {
    for (const Metadata::Value& value : values) {
      Checkpoint checkpoint = source.checkpoint;
      checkpoint.metadata.set(key, value);
      std::optional<Runner> runner;
      try {
        runner.emplace(checkpoint, quick);
      } catch (const LoadError& error) {
        EXPECT_THAT(error.what(), ::testing::StartsWith(checkpoint.source()));
        ++refusals;
        continue;
      }
      const Rows rows = runner->score(std::span(source.tokens).first(3), 2);
      EXPECT_TRUE(std::isfinite(rows.at(2).at(0))) << key;
    }
  }
  EXPECT_GT(refusals, 50);
}

TEST_P(Damage, AnyMissingOrMisshapenTensorIsNamed) {
  for (const auto& [name, data] : source.checkpoint.tensors) {
    Checkpoint checkpoint = source.checkpoint;
    --checkpoint.tensors.at(name).columns;
    expect_refused(checkpoint, "tensor " + name + " has shape", quick);
    // Without these the checkpoint is another valid one: with a tied output, or with keys that serve as values.
    if (name == "output.weight" || (checkpoint.architecture() == "gemma4" && name.ends_with("attn_v.weight"))) continue;
    checkpoint.tensors.erase(name);
    expect_refused(checkpoint, "is missing", quick);
  }
}

INSTANTIATE_TEST_SUITE_P(Variants, Damage,
                         ::testing::Values("gemma_e", "gemma_experts", "qwen_experts", "qwen4_experts", "llama_yarn"),
                         [](const auto& info) { return std::string(info.param); });

TEST(Loading, NamesTheSettingAtFault) {
  Checkpoint checkpoint = with_setting("qwen_dense", "full_attention_interval", int64_t{0});
  checkpoint.metadata.erase("qwen35.attention.recurrent_layers");
  expect_refused(checkpoint, "qwen35.full_attention_interval is 0");
  expect_refused(with_setting("qwen_dense", "attention.head_count_kv", int64_t{3}), "is 3, which does not divide 4");
  expect_refused(with_setting("qwen_dense", "ssm.group_count", int64_t{3}), "ssm.group_count is 3");
  expect_refused(with_setting("qwen_dense", "attention.key_length", int64_t{80}), "heads of 80 values");
  expect_refused(with_setting("qwen_dense", "ssm.state_size", int64_t{1024}), "heads of 1024 values");
  expect_refused(with_setting("qwen_dense", "rope.dimension_count", int64_t{15}), "must be even");
  expect_refused(with_setting("qwen_experts", "expert_used_count", int64_t{6}), "must be from 1 to 5");
  expect_refused(with_setting("gemma_e", "attention.shared_kv_layers", int64_t{5}), "layer 1 no cache of its kind");
  expect_refused(with_setting("gemma_e", "attention.value_length_swa", int64_t{128}), "value_length_swa is 128");
}

TEST(Loading, RefusesWeightsThatWouldBeIgnoredOrPoisonous) {
  expect_refused(with_setting("llama", "block_count", int64_t{1}),
                 "tensor blk.1.attn_k.weight is no part of the model");
  expect_refused(with_tensor("llama", "output_norm.weight", 1, 96, NAN),
                 "output_norm.weight holds a value that is not");
  expect_refused(with_tensor("gemma_dense", "rope_freqs.weight", 1, 32, 0), "rope_freqs.weight holds 0");
  Checkpoint checkpoint = golden("gemma_dense").checkpoint;
  checkpoint.tensors.erase("blk.0.attn_v.weight");
  expect_refused(checkpoint, "blk.0.attn_v.weight is missing");
}

TEST(Loading, RefusesOtherModelsByName) {
  expect_refused(with_setting("llama", "expert_count", int64_t{8}), "Mixtral");
  expect_refused(with_setting("llama", "attention.sliding_window", int64_t{4096}), "Mistral");
  expect_refused(with_setting("llama", "rope.scaling.type", std::string("longrope")), "longrope");
  expect_refused(with_setting("llama_yarn", "rope.scaling.yarn_ext_factor", 0.5), "yarn_ext_factor is 0.5");
  expect_refused(with_setting("gemma_e", "rope.scaling.type", std::string("yarn")), "Gemma only takes linear");
  expect_refused(with_setting("qwen_dense", "rope.dimension_sections", Metadata::Integers{2, 2, 2, 2}),
                 "fourth section");
  expect_refused(with_tensor("llama", "rope_freqs.weight", 1, 16), "Llama 3.1");
  expect_refused(with_tensor("llama", "blk.0.attn_q.bias", 1, 192), "biases");
  Checkpoint checkpoint = golden("llama").checkpoint;
  checkpoint.metadata.set("general.architecture", std::string("mamba"));
  expect_refused(checkpoint, "architecture mamba is not supported");
}

TEST(Loading, QuantisesOnlyFloatingPointWeights) {
  Checkpoint checkpoint = golden("llama").checkpoint;
  expect_refused(checkpoint, "not Q4_K", {.weights = WeightType::q4_k});
  checkpoint.tensors.at("blk.1.attn_k.weight").type = WeightType::q8_0;
  expect_refused(checkpoint, "blk.1.attn_k.weight is already Q8_0", {.weights = WeightType::q4_0});
}

TEST(Facts, RoutersAndDecayProjectionsKeepTheirPrecision) {
  constexpr size_t kWidth = 64;
  constexpr size_t kExpert = size_t{3} * 32 * kWidth;
  constexpr size_t kDeltaNet = (1280 + 768 + 768) * kWidth;
  constexpr size_t kAttention = (512 + 128 + 128 + 256) * kWidth;
  constexpr size_t kDense = kDeltaNet + kAttention + (2 * 3 * 64 + 131) * kWidth;
  // DeltaNet's two projections in BF16, and each layer's router and shared gate in F32.
  constexpr size_t kPreciseBytes = (2 * (6 + 6) + 4 * 2 * (5 + 1)) * kWidth;
  const ModelFacts facts = Runner(golden("qwen_experts").checkpoint, {.weights = WeightType::q8_0}).model->facts();
  EXPECT_EQ(facts.weight_bytes, (kDense + kExpert * 2 * 5) / 32 * 34 + kPreciseBytes);
  EXPECT_EQ(facts.bytes_per_decoded_token, (kDense + kExpert * 2 * 2) / 32 * 34 + kPreciseBytes);
  EXPECT_EQ(facts.vocabulary, 131);
  EXPECT_EQ(facts.trained_context, 4096);
}

TEST(Facts, PromptTokensEndAtTheLastKeysAndValues) {
  // Rows of 64: queries, output, keys and values, then the feed-forward and the layer's embedding.
  const auto layer = [](int head_size) { return (2 + 2 + 1 + 1) * head_size + 3 * 96 + 3 * 32; };
  const Runner runner(golden("gemma_e").checkpoint);
  EXPECT_EQ(runner.model->facts().multiply_adds_per_prompt_token, 64 * (2 * layer(256) + layer(512) + 2 * 512));

  const std::vector<PageGroup>& groups = runner.model->state_spec().page_groups();
  ASSERT_EQ(groups.size(), 2U);
  EXPECT_EQ(groups[0].window, 40);
  EXPECT_EQ(groups[0].page_bytes, 2 * (CacheLayout{1, 256}.page_bytes()));
  EXPECT_EQ(groups[1].window, 0);
  EXPECT_EQ(groups[1].page_bytes, 2 * (CacheLayout{1, 512}.page_bytes()));
}

}  // namespace
}  // namespace weir

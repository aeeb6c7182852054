#include <gmock/gmock.h>

#include <algorithm>

#include "base/error.h"
#include "models/gemma4/gemma4.h"
#include "models/runner.h"

namespace weir {
namespace {

// The logits of each guess after the token at `length`, in the order of the tokens. It follows the golden's guesses.
Rows guess_after(Runner& runner, const Golden& source, int length, std::span<const std::vector<float>> expected) {
  Backend& ops = *runner.backend;
  const DraftHead& head = *runner.model->draft_head();
  Sequence sequence;
  Extension extension{&sequence, std::span(source.tokens).first(length), 1};
  Step step = runner.pool.reserve({&extension, 1});
  Tensor hidden = runner.model->forward(step.batch());
  step.commit();

  extension.tokens = std::span(source.tokens).first(kGoldenDepth);
  step = runner.pool.reserve({&extension, 1});
  Batch row{.tokens = {source.tokens[length]}, .wanted = {0}, .page_tables = step.batch().page_tables};
  const DraftOutput output = head.output();
  Rows rows;
  for (int depth = 0; depth < kGoldenDepth; ++depth) {
    row.places = {{0, length + depth}};
    const Guess guess = head.guess(row, depth, hidden);
    std::vector<float> stored(output.matrix->rows);
    ops.read(ops.multiply(guess.features, *output.matrix), stored);
    rows.push_back(stored);
    for (size_t index = 0; index < output.tokens.size(); ++index) rows.back()[output.tokens[index]] = stored[index];
    hidden = guess.hidden;
    row.tokens[0] = static_cast<int32_t>(std::ranges::max_element(expected[depth]) - expected[depth].begin());
  }
  return rows;
}

class Heads : public ::testing::TestWithParam<const char*> {
 protected:
  const Golden& source = golden(GetParam());
};

TEST_P(Heads, AgreeWithTransformers) {
  Runner runner(source.checkpoint, {.draft_head = &*source.head});
  for (size_t index = 0; index < source.positions.size(); ++index) {
    const auto expected = std::span(source.draft_logits).subspan(index * kGoldenDepth, kGoldenDepth);
    const Rows found = guess_after(runner, source, source.positions[index], expected);
    for (int depth = 0; depth < kGoldenDepth; ++depth) {
      const float masked = std::ranges::min(expected[depth]);
      for (size_t token = 0; token < expected[depth].size(); ++token) {
        if (expected[depth][token] == masked) continue;
        ASSERT_NEAR(found[depth][token], expected[depth][token], kFloatTolerance)
            << "length " << source.positions[index] << ", depth " << depth;
      }
    }
  }
}

TEST_P(Heads, ChangeNoLogitOfTheModel) {
  Runner plain(source.checkpoint);
  Runner drafting(source.checkpoint, {.draft_head = &*source.head});
  const auto tokens = std::span(source.tokens).first(12);
  Sequence first;
  Sequence second;
  EXPECT_TRUE(identical(drafting.step({{&first, tokens, 2}}), plain.step({{&second, tokens, 2}})));
  EXPECT_GT(drafting.model->facts().head_bytes, 0);
  EXPECT_EQ(drafting.model->facts().bytes_per_decoded_token, plain.model->facts().bytes_per_decoded_token);
}

TEST_P(Heads, AddNoRecurrentState) {
  const auto recurrent_bytes = [&](const Checkpoint* head) {
    const Runner runner(source.checkpoint, {.repack = false, .draft_head = head});
    size_t bytes = 0;
    for (const RecurrentGroup& group : runner.model->state_spec().recurrent_groups()) bytes += group.bytes;
    return bytes;
  };
  EXPECT_EQ(recurrent_bytes(&*source.head), recurrent_bytes(nullptr));
}

TEST_P(Heads, AnySettingIsRefusedOrRuns) {
  int refusals = 0;
  for (const auto& entry : source.head->metadata.entries()) {
    for (const int64_t value : {-1, 1, 3, 96}) {
      Checkpoint head = *source.head;
      head.metadata.set(entry.first, value);
      try {
        Runner runner(source.checkpoint, {.repack = false, .draft_head = &head});
        guess_after(runner, source, 1, source.draft_logits);
      } catch (const LoadError& error) {
        EXPECT_THAT(error.what(), ::testing::StartsWith(head.source()));
        ++refusals;
      }
    }
  }
  EXPECT_GT(refusals, 30);
}

INSTANTIATE_TEST_SUITE_P(Variants, Heads, ::testing::ValuesIn(kHeadVariants), [](auto& info) { return info.param; });

TEST(SparseHead, ChoosesBlocksOnlyBeyondItsBudget) {
  const Golden& source = golden("qwen4_head");
  const auto guesses = [&](int64_t budget) {
    Checkpoint head = *source.head;
    head.metadata.set("qwen4exp.attention.indexer.top_k", budget);
    Runner runner(source.checkpoint, {.draft_head = &head});
    return guess_after(runner, source, 70, std::span(source.draft_logits).last(kGoldenDepth));
  };
  // The model has seen 17 whole blocks. The guesses complete another, which has no key and is always read.
  EXPECT_TRUE(identical(guesses(68), guesses(1000)));
  EXPECT_TRUE(identical(guesses(64), guesses(64)));
  EXPECT_FALSE(identical(guesses(64), guesses(68)));
}

void expect_misfit(const char* model, const Checkpoint& head, const std::string& cause) {
  using namespace ::testing;
  const ModelOptions options{.repack = false, .draft_head = &head};
  EXPECT_THAT([&] { const Runner runner(golden(model).checkpoint, options); },
              ThrowsMessage<LoadError>(AllOf(StartsWith(head.source()), HasSubstr(cause), Not(HasSubstr("\n")))));
}

Checkpoint head_with(const char* variant, const std::string& key, int64_t value) {
  Checkpoint head = *golden(variant).head;
  head.metadata.set(head.architecture() + "." + key, value);
  return head;
}

TEST(HeadLoading, AHeadOfAnotherModelIsRefused) {
  const Checkpoint& assistant = *golden("gemma_assistant").head;
  const Checkpoint& qwen = *golden("qwen_head").head;
  expect_misfit("qwen_head", assistant, "a gemma4-assistant draft head does not fit a qwen35 model");
  expect_misfit("llama", qwen, "does not fit a llama model");
  expect_misfit("qwen_experts_head", qwen, "does not fit a qwen35moe model");
  expect_misfit("qwen_attention_only", qwen, "embedding_length is 64, but the model needs a draft head with 256");
  expect_misfit("qwen_dense", qwen, "target_block_count is 2, but the model needs a draft head with 4");
  expect_misfit("qwen_head", head_with("qwen_head", "vocab_size", 200), "vocab_size is 200");
  expect_misfit("gemma_dense", assistant, "token_embd.weight has shape [128, 32], expected [131, 32]");
  expect_misfit("gemma_e", assistant, "asks for 2 local heads of 32, but the model has 1 of 256");
  expect_misfit("gemma_assistant", head_with("gemma_assistant", "embedding_length_out", 96), "is 96, but the model");
}

TEST(HeadLoading, BadCentroidsAreRefused) {
  for (const float id : {-1.0F, 0.5F, 5.0F, 128.0F, 1e30F}) {
    Checkpoint head = *golden("gemma_centroids").head;
    std::vector<float> ids = head.tensor(kTokenOrdering).to_floats();
    *std::ranges::find(ids, 0.0F) = id;
    head.tensors[kTokenOrdering] = WeightData::from_floats(ids, 1, 128);
    expect_misfit("gemma_centroids", head, "must list every token once");
  }
  for (const int rows : {0, 15}) {
    Checkpoint head = *golden("gemma_centroids").head;
    head.tensors[kCentroids] = head.tensor(kCentroids).slice_rows(0, rows);
    expect_misfit("gemma_centroids", head, fmt::format("has {} rows, which do not divide 128 tokens", rows));
  }
}

TEST(HeadLoading, WeightsQuantisesAHeadUnlessItIsAlready) {
  const Golden& source = golden("qwen_head");
  const auto head_bytes = [&](const Checkpoint& head, std::optional<WeightType> type) {
    return Runner(source.checkpoint, {.weights = type, .repack = false, .draft_head = &head}).model->facts().head_bytes;
  };
  Checkpoint head = *source.head;
  EXPECT_LT(head_bytes(head, WeightType::q4_0), head_bytes(head, {}) / 3);
  head.tensors["blk.0.nextn.eh_proj.weight"].type = WeightType::q8_0;
  EXPECT_EQ(head_bytes(head, WeightType::q4_0), head_bytes(head, {}));
}

}  // namespace
}  // namespace weir

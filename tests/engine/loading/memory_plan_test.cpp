#include "engine/loading/memory_plan.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "formats/checkpoint.h"

namespace weir {
namespace {

constexpr size_t kMebibyte = size_t{1} << 20;

// 1000 MiB of weights, and 16 tokens of context to the MiB. Nine tenths of the memory may be used.
MemoryPlan plan_in(size_t mebibytes, int context, bool can_stay_mapped = true, std::optional<int> cache = {}) {
  StateSpec spec;
  spec.add_attention({.heads = 64, .head_size = 256}, 0);
  return plan_memory({.source = "model.gguf",
                      .weight_bytes = 1000 * kMebibyte,
                      .can_stay_mapped = can_stay_mapped,
                      .working_bytes = 100 * kMebibyte,
                      .trained_context = 32768,
                      .workload = {.context = context},
                      .cache_mebibytes = cache},
                     spec, mebibytes * kMebibyte);
}

TEST(MemoryPlan, CountsADraftHeadAndTheLogsOfDrafts) {
  EXPECT_EQ(memory_needs({.metadata = Metadata()}, {.weight_bytes = 1000, .head_bytes = 50}, {}, 1).weight_bytes, 1050);
  StateSpec spec;
  EXPECT_EQ(drafting_bytes(spec, {.chunk = 512}), 0);
  // The DeltaNet layers of Qwen3.5-4B.
  for (int layer = 0; layer < 24; ++layer) spec.add_recurrent({16, 32, 128, 128, 4});
  EXPECT_EQ(drafting_bytes(spec, {.sequences = 4, .chunk = 512}) / kMebibyte, 96);
}

TEST(MemoryPlan, ExpertsThatDoNotFitShareWhatIsLeft) {
  StateSpec spec;
  spec.add_attention({.heads = 8, .head_size = 256}, 0);
  MemoryNeeds needs{.weight_bytes = 10'000 * kMebibyte,
                    .streaming = {9000 * kMebibyte, 100 * kMebibyte},
                    .working_bytes = 100 * kMebibyte,
                    .trained_context = 1 << 20};
  EXPECT_EQ(plan_memory(needs, spec, 20'000 * kMebibyte).resident_experts, 1);
  // Of the 4200 MiB that are left, state takes an eighth.
  const MemoryPlan plan = plan_memory(needs, spec, 6000 * kMebibyte);
  EXPECT_TRUE(plan.repack);
  EXPECT_NEAR(plan.resident_experts, 4200 * 0.875 / 9000, 0.001);
  EXPECT_GT(plan.workload.context, 60'000);
  EXPECT_LE(plan.weight_bytes + needs.working_bytes + plan.state_bytes + plan.spare_bytes, 5400 * kMebibyte);
  needs.workload.context = 256'000;
  EXPECT_LT(plan_memory(needs, spec, 6000 * kMebibyte).resident_experts, 0.25);
  // Not even the other weights fit.
  needs.workload.context = 0;
  EXPECT_FALSE(plan_memory(needs, spec, 1000 * kMebibyte).repack);
}

TEST(MemoryPlan, TakesTheTrainedLengthWhereItFits) {
  EXPECT_TRUE(plan_in(10'000, 0).repack);
  EXPECT_EQ(plan_in(10'000, 0).workload.context, 32768);
  EXPECT_EQ(plan_in(10'000, 100'000).workload.context, 100'000);
}

TEST(MemoryPlan, TakesTheLargestContextThatFits) {
  const MemoryPlan plan = plan_in(2000, 0);
  EXPECT_TRUE(plan.repack);
  EXPECT_EQ(plan.state_bytes, 700 * kMebibyte);
  EXPECT_FALSE(plan_in(2000, plan.workload.context + 1).repack);
}

TEST(MemoryPlan, WeightsThatDoNotFitStayMappedBesideAUsefulContext) {
  const MemoryPlan plan = plan_in(1000, 0);
  EXPECT_FALSE(plan.repack);
  EXPECT_EQ(plan.workload.context, 4096);
}

TEST(MemoryPlan, WeightsAreWidenedOnlyWhereThatFits) {
  // 1060 MiB of IQ2_XXS when widened, and 700 when compact.
  const ModelFacts model{.trained_context = 4096,
                         .weight_bytes = 1160 * kMebibyte,
                         .matrices = {{.type = WeightType::iq2_xxs, .bytes = 1060 * kMebibyte},
                                      {.type = WeightType::iq1_s, .bytes = 100 * kMebibyte}}};
  const auto plan_for = [&](size_t mebibytes) {
    const MemoryPlan plan =
        plan_memory(memory_needs({.metadata = Metadata()}, model, {}, 1), StateSpec(), mebibytes * kMebibyte);
    return std::tuple<bool, bool, int>(plan.repack, plan.compact, plan.weight_bytes / kMebibyte);
  };
  EXPECT_EQ(plan_for(1300), std::tuple(true, false, 1160));
  EXPECT_EQ(plan_for(1280), std::tuple(true, true, 800));
  EXPECT_EQ(plan_for(880), std::tuple(false, true, 800));
  EXPECT_FALSE(plan_in(1000, 0).compact);
}

TEST(MemoryPlan, TheCacheFitsTheMachineAndBorrowsFromTheContext) {
  EXPECT_EQ(plan_in(100'000, 0).cache_bytes, 8192 * kMebibyte);
  EXPECT_EQ(plan_in(100'000, 0).spare_bytes, 8192 * kMebibyte);
  EXPECT_EQ(plan_in(2000, 0).cache_bytes, 350 * kMebibyte);
  EXPECT_EQ(plan_in(2000, 0).spare_bytes, 0);
  EXPECT_EQ(plan_in(2000, 0, true, -1).cache_bytes, 700 * kMebibyte);
  EXPECT_THAT(
      [] { plan_in(2000, 0, true, 701); },
      testing::ThrowsMessage<LoadError>(testing::HasSubstr("cache_mebibytes asks for 701 MiB, but only 700 MiB")));
}

TEST(MemoryPlan, RefusesWhatCannotFit) {
  EXPECT_THAT([] { plan_in(1000, 32768); },
              testing::ThrowsMessage<LoadError>(
                  testing::StartsWith("model.gguf: a context of 32768 tokens needs 2.1 GiB of memory, but only 900")));
  EXPECT_THROW(plan_in(1000, 0, false), LoadError);
  EXPECT_THROW(plan_in(100, 0), LoadError);
}

}  // namespace
}  // namespace weir

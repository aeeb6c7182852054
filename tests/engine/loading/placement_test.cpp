#include "engine/loading/placement.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "compute/cpu/cpu_backend.h"
#include "engine/loading/memory_plan.h"
#include "engine/loading/team_memory.h"
#include "models/golden.h"

namespace weir {
namespace {

constexpr int kAll = kOutputLayer + 1;

// Four layers of 10 bytes and 100 of experts each, and an output of 50.
Placement placed_in(size_t room, const DeviceOptions& options = {}) {
  std::vector<MatrixFacts> matrices{{.bytes = 50}};
  for (int layer = 0; layer < 4; ++layer) {
    matrices.push_back({.layer = layer, .bytes = 10});
    matrices.push_back({.layer = layer, .is_expert = true, .bytes = 100});
  }
  return place_matrices(matrices, options, room);
}

TEST(Placement, ExpertsLeaveFirstAndTheOutputLast) {
  EXPECT_EQ(placed_in(490), (Placement{0, 0}));
  EXPECT_EQ(placed_in(489), (Placement{0, 1}));
  EXPECT_EQ(placed_in(90), (Placement{0, 4}));
  EXPECT_EQ(placed_in(75), (Placement{2, kAll}));
  EXPECT_EQ(placed_in(49), (Placement{kAll, kAll}));
}

TEST(Placement, FlagsOverrideIt) {
  EXPECT_EQ(placed_in(0, {.gpu_layers = 999}), (Placement{0, 0}));
  EXPECT_EQ(placed_in(999, {.gpu_layers = 1}), (Placement{3, 0}));
  EXPECT_EQ(placed_in(999, {.gpu_layers = 0}), (Placement{kAll, 0}));
  EXPECT_EQ(placed_in(999, {.cpu_expert_layers = 999}), (Placement{0, kAll}));
  EXPECT_EQ(placed_in(300, {.cpu_expert_layers = 1}), (Placement{2, 1}));
}

TEST(Placement, PreciseMatricesStayOnTheGpu) {
  EXPECT_FALSE(Placement{kAll}.is_on_host({.layer = 0, .is_precise = true}));
}

TEST(Placement, GpusShareTheWeightsThatTheCpuDoesNotHold) {
  std::vector<MatrixFacts> matrices{{.bytes = 200}};
  for (int layer = 0; layer < 10; ++layer) matrices.push_back({.layer = layer, .bytes = 100});
  const auto split = [&](int host_layers, const std::vector<double>& shares) {
    return split_layers(matrices, {host_layers}, shares);
  };
  EXPECT_EQ(split(0, {1}), std::vector<int>());
  EXPECT_EQ(split(0, {3, 1}), std::vector{9});
  EXPECT_EQ(split(0, {1, 1, 1}), (std::vector{4, 8}));
  EXPECT_EQ(split(4, {1, 1}), std::vector{8});
  EXPECT_EQ(bytes_on_gpus(matrices, {4, 0, {8}}), (std::vector<size_t>{400, 400}));
}

TEST(TeamMemory, TheGpuThatFillsFirstSetsTheLimit) {
  const auto card = [](int index, size_t bytes) {
    return Gpu{.index = index, .kind = GpuKind::discrete, .free_bytes = bytes, .own_free_bytes = bytes};
  };
  const GpuTeam team{{card(0, 1'000'000), card(1, 2'000'000)}};
  const TeamMemory memory(team, 0, 100'000);
  EXPECT_NEAR(memory.shares().front(), 0.8 / 2.5, 1e-6);
  // The first has 100,000 bytes left, and holds half of all state.
  const std::vector<MatrixFacts> matrices{{.layer = 0, .bytes = 700'000}, {.layer = 1, .bytes = 700'000}};
  StateSpec spec;
  for (const int layer : {0, 1}) spec.add_attention({1, 32}, 0, layer);
  EXPECT_NEAR(usable_bytes(memory.available_bytes(matrices, {0, 0, {1}}, spec)), 1'400'000 + 100'000 + 200'000, 2);
  EXPECT_EQ(memory.host_share(1'000'000), 0U);
}

TEST(Placement, AStepMustFitTheBuffers) {
  const ModelFacts model{.widest_row_bytes = 4096};
  EXPECT_NO_THROW(check_step_fits(model, 256, size_t{1} << 20));
  EXPECT_THROW(check_step_fits(model, 257, size_t{1} << 20), Error);
  EXPECT_THROW(check_step_fits(model, 257, size_t{3} << 19), Error);
}

TEST(Placement, KnowsTheLayersAndExpertsOfAModelAndItsHead) {
  const Golden& source = golden("qwen_experts_head");
  const auto backend = make_cpu_backend(1);
  const ModelFacts facts = load_model(source.checkpoint, *backend, {.draft_head = &*source.head})->facts();
  size_t first_experts = 0;
  for (const auto& [name, data] : source.checkpoint.tensors)
    if (name.starts_with("blk.0.") && name.ends_with("_exps.weight")) first_experts += data.bytes();
  ASSERT_GT(first_experts, 0U);
  EXPECT_EQ(bytes_on_host(facts.matrices, {.host_expert_layers = 1}), first_experts);
  size_t precise_bytes = 0;
  for (const MatrixFacts& matrix : facts.matrices) precise_bytes += matrix.is_precise ? matrix.bytes : 0;
  EXPECT_GT(precise_bytes, 0);
  EXPECT_EQ(bytes_on_host(facts.matrices, {.host_layers = kAll}),
            facts.weight_bytes + facts.head_bytes - precise_bytes);
}

}  // namespace
}  // namespace weir

// Whole models on the GPU: against transformers, and against themselves by other routes.
#include <gmock/gmock.h>

#include "compute/cpu/cpu_backend.h"
#include "compute/vulkan/fused_arithmetic.h"
#include "compute/vulkan/reversed_phases.h"
#include "engine/loading/rehearsal.h"
#include "models/runner.h"

namespace weir {
namespace {

class GpuModel : public testing::TestWithParam<const char*> {
 protected:
  const Golden& source = golden(GetParam());
  const std::span<const int32_t> tokens = source.tokens;
};

TEST_P(GpuModel, AgreesWithTransformers) {
  Runner runner(source.checkpoint, {}, shared_gpu);
  EXPECT_LT(deviation(rows_at(runner.score(tokens), source.positions), source.log_probabilities).largest,
            kFloatTolerance);
  expect_greedy_agrees(runner, source);
}

TEST_P(GpuModel, LogitsDoNotDependOnTheRouteOrOnTheOrderBetweenBarriers) {
  Runner runner(source.checkpoint, {.weights = WeightType::q8_0, .cache = {{CacheType::turbo3, CacheType::q8_0}}},
                shared_gpu);
  const Rows cold = runner.score(tokens.first(140));
  shared_gpu->wait({});

  const ReversedPhases reversed;
  Sequence sequence;
  // Prefill, decoding and the rows of a draft, some beside another sequence and after a fork.
  for (const int count : {100, 1, 1, 5, 20, 9, 1, 3}) {
    const int length = sequence.length();
    Sequence fork = sequence;
    std::vector<Extension> extensions{{&sequence, tokens.subspan(length, count), count}};
    if (length % 2 == 1) extensions.push_back({&fork, tokens.last(count)});
    EXPECT_TRUE(identical(runner.step(extensions), Rows(cold.begin() + length, cold.begin() + length + count)))
        << length;
  }
}

TEST_P(GpuModel, AgreesWithMatricesOnTheCpu) {
  const auto prompt = tokens.first(20);
  const Rows expected = Runner(source.checkpoint).score(prompt);
  for (const Placement& placement : {Placement{1, 2}, Placement{kOutputLayer + 1}}) {
    const Rows found = Runner(source.checkpoint, {.placement = placement}, shared_gpu).score(prompt, 19);
    for (size_t row = 0; row < found.size(); ++row)
      for (size_t token = 0; token < found[row].size(); ++token)
        ASSERT_NEAR(found[row][token], expected[row][token], kFloatTolerance);
  }
}

TEST_P(GpuModel, StepsAllocateNothing) {
  Runner runner(source.checkpoint, {}, shared_gpu);
  Sequence sequence;
  runner.append(sequence, tokens.first(3), 1);
  const Replaced<vkAllocateMemory> no_memory([](auto...) { return VK_ERROR_UNKNOWN; });
  EXPECT_NO_THROW(runner.append(sequence, tokens.subspan(3, 40), 1));
  EXPECT_NO_THROW(runner.append(sequence, tokens.first(1), 1));
}

// These have enough layers to fill a first submission. Qwen4's n-gram tables make the host wait once.
TEST(GpuModelStep, StartsWhileItIsRecordedAndNeverWaits) {
  for (const char* name : {"gemma_e", "qwen_experts"}) {
    const std::shared_ptr<GpuBackend> backend = make_vulkan_backend(test_gpu(), make_cpu_backend(1));
    Runner runner(golden(name).checkpoint, {}, backend);
    const std::vector<Token> prompt{5, 6, 7};
    Sequence sequence;
    runner.append(sequence, prompt, 1);

    const Extension extension{&sequence, std::span(prompt).first(1), 1};
    const Step step = runner.pool.reserve({&extension, 1});
    const int64_t before = backend->tally().submissions;
    const Replaced<vkWaitSemaphores> no_waiting([](auto...) { return VK_ERROR_UNKNOWN; });
    runner.model->forward(step.batch());
    EXPECT_GT(backend->tally().submissions, before) << name;
  }
}

TEST_P(GpuModel, TwoDevicesGiveTheBitsOfOne) {
  const ModelOptions options{.weights = WeightType::q8_0};
  const Rows expected = Runner(source.checkpoint, options, shared_gpu).score(tokens.first(45));
  std::vector<std::unique_ptr<GpuBackend>> devices(2);
  for (auto& device : devices) device = make_vulkan_backend(test_gpu(), make_cpu_backend(1));
  const GpuBackend& second = *devices.back();
  ModelOptions split = options;
  split.placement.first_layers = {1};
  Runner runner(source.checkpoint, split, make_split_backend(std::move(devices)));

  Sequence sequence;
  EXPECT_TRUE(identical(runner.append(sequence, tokens.first(40)), Rows(expected.begin(), expected.begin() + 40)));
  EXPECT_GT(second.tally().multiply_adds, 0);
  // Through the host, as the disk cache takes it, and then beside a copy that shares its last page.
  Sequence restored = runner.pool.rebuild(40, {}, [&](size_t part, Buffer& buffer) {
    std::vector<std::byte> bytes(buffer.bytes());
    runner.backend->export_state(*sequence.buffers()[part], bytes);
    runner.backend->import_state(bytes, buffer);
  });
  const Sequence fork = restored;
  EXPECT_TRUE(
      identical(runner.append(restored, tokens.subspan(40, 5), 1), Rows(expected.begin() + 40, expected.end())));
}

TEST_P(GpuModel, TheRehearsalRunsEveryPipelineOfItsSteps) {
  const std::shared_ptr<GpuBackend> backend = make_vulkan_backend(test_gpu(), make_cpu_backend(1));
  Runner runner(source.checkpoint, {.weights = WeightType::q8_0}, backend);
  ModelRehearsal(*backend, *runner.model, 128).check_routes();
  // Sparse attention starts later, and has a check of its own.
  if (std::string_view(GetParam()).starts_with("qwen4")) return;
  const Replaced<vkCreateComputePipelines> no_pipelines([](auto...) { return VK_ERROR_UNKNOWN; });
  Sequence sequence;
  for (const int count : {100, 1, 2, 20, 9, 1}) {
    Sequence fork = sequence;
    const auto next = tokens.subspan(sequence.length(), count);
    runner.step({{&fork, next, count}});
    runner.step({{&sequence, next, 1}});
  }
}

TEST(GpuRehearsal, FindsAFaultThatOnlyAModelsOwnPipelineHas) {
  const std::shared_ptr<GpuBackend> backend = make_vulkan_backend(test_gpu(), make_cpu_backend(1));
  Runner runner(golden("qwen_experts").checkpoint, {.weights = WeightType::q8_0}, backend);
  // This compiler loses the last of any four or more fused steps.
  const Replaced<vkCreateComputePipelines> faulty([](VkDevice device, VkPipelineCache cache, uint32_t count,
                                                     const VkComputePipelineCreateInfo* info, auto... rest) {
    const VkSpecializationInfo& constants = *info->stage.pSpecializationInfo;
    auto* values = static_cast<int*>(const_cast<void*>(constants.pData));
    if (constants.mapEntryCount > 20 && values[2] >= 4) --values[2];
    return Replaced<vkCreateComputePipelines>::real(device, cache, count, info, rest...);
  });
  ModelRehearsal rehearsal(*backend, *runner.model, 4);
  EXPECT_THAT([&] { rehearsal.check_routes(); }, testing::ThrowsMessage<Error>(testing::HasSubstr("steps of 1 row")));
}

TEST(GpuRehearsal, AllowsStreamingOnlyWithTheBitsOfTheCpu) {
  const auto streams_exactly = [] {
    const std::shared_ptr<GpuBackend> backend = make_vulkan_backend(test_gpu(), make_cpu_backend(1));
    Runner runner(golden("qwen_experts").checkpoint, {.weights = WeightType::q8_0, .placement = {1, 3}}, backend);
    return ModelRehearsal(*backend, *runner.model, 16).streams_exactly();
  };
  std::optional<FusedArithmetic> fused;
  if (test_gpu().kind == GpuKind::software) {
    EXPECT_FALSE(streams_exactly());
    fused.emplace();
  }
  EXPECT_TRUE(streams_exactly());
}

TEST(GpuChanges, AdaptersAndYarnAgreeWithTheirReferences) {
  for (const char* const variant : {"qwen_experts_lora", "qwen_yarn"}) {
    const Golden& source = golden(variant);
    const Rows found = Runner(source.checkpoint, {}, shared_gpu).score(source.tokens);
    EXPECT_LT(deviation(rows_at(found, source.positions), source.log_probabilities).largest, kFloatTolerance)
        << variant;
  }
}

INSTANTIATE_TEST_SUITE_P(Variants, GpuModel, testing::ValuesIn(kVariants), [](auto& info) { return info.param; });

}  // namespace
}  // namespace weir

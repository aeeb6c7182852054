#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <thread>

#include "compute/cpu/cpu_backend.h"
#include "compute/operations/operation_suite.h"
#include "compute/self_test.h"
#include "compute/vulkan/replaced.h"
#include "compute/vulkan/reversed_phases.h"
#include "compute/vulkan/submission_budget.h"

namespace weir {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// Its silence would otherwise mean nothing.
TEST(Validation, RunsWhereItIsAskedFor) {
  if (std::getenv("VK_INSTANCE_LAYERS") == nullptr) GTEST_SKIP() << "ctest asks for it";
  void* const layer = dlopen("libVkLayer_khronos_validation.so", RTLD_NOW | RTLD_NOLOAD);
  ASSERT_NE(layer, nullptr);
  dlclose(layer);
}

TEST(SelfTest, PassesOnASoundDriver) {
  EXPECT_NO_THROW(shared_gpu->test_subgroups());
  EXPECT_NO_THROW(run_self_test({.caches = {{1, 64}}}, *shared_gpu, *make_cpu_backend(1)));
}

TEST(SelfTest, NamesTheKernelThatGoesWrong) {
  // This driver loses products of two tiles. No simpler check has such a grid.
  const Replaced<vkCmdDispatch> faulty([](VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    Replaced<vkCmdDispatch>::real(commands, x, x == 2 ? 0 : y, z);
  });
  EXPECT_THAT([] { run_self_test({.weight_types = {WeightType::q4_k}}, *shared_gpu, *make_cpu_backend(1)); },
              ThrowsMessage<Error>(HasSubstr("self-test of products with Q4_K weights")));
}

// lavapipe fills its subgroups unasked, so no result would show it.
TEST(GpuCommands, NormsAskForFullSubgroups) {
  static VkPipelineShaderStageCreateFlags flags = 0;
  const Replaced<vkCreateComputePipelines> spy([](VkDevice device, VkPipelineCache cache, uint32_t count,
                                                  const VkComputePipelineCreateInfo* infos,
                                                  const VkAllocationCallbacks* callbacks, VkPipeline* pipelines) {
    flags = infos->stage.flags;
    return Replaced<vkCreateComputePipelines>::real(device, cache, count, infos, callbacks, pipelines);
  });
  const auto backend = make_vulkan_backend(test_gpu(), make_cpu_backend(1));
  backend->wait(backend->norm(backend->write(Values(4, 1), 4), {}));
  EXPECT_NE(flags & VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT, 0U);
}

TEST(GpuMemory, MatricesPastTheBufferLimitAreSplit) {
  Gpu small = test_gpu();
  small.largest_buffer = 16384;
  const auto backend = make_vulkan_backend(small, make_cpu_backend(2));
  const WeightData stack = random_weights(WeightType::q4_k, 256, 256, 1, 3);
  ASSERT_GT(stack.bytes(), 6 * small.largest_buffer);
  const auto compute = [&](Backend& ops, int rows) {
    const auto load = [&] { return ops.load_matrix(stack, {stack.type}); };
    return read_all(ops, ops.experts(ops.write(random_values(rows * 256, 2, 0.01F), 256),
                                     ops.write(random_values(rows * 3, 3), 3), {load(), load(), load()}, {3}));
  };
  for (const int rows : {1, 5}) EXPECT_EQ(compute(*backend, rows), compute(*shared_gpu, rows));
  EXPECT_THAT([&] { backend->allocate(16385); }, ThrowsMessage<Error>(HasSubstr("buffers hold at most 16384")));
}

TEST(GpuMemory, RunsOutWithAnErrorAndIsReusedWhole) {
  Gpu small = test_gpu();
  small.largest_buffer = size_t{1} << 20;
  const auto backend = make_vulkan_backend(small, make_cpu_backend(1));
  const Replaced<vkAllocateMemory> full([](auto...) { return VK_ERROR_OUT_OF_DEVICE_MEMORY; });
  std::vector<std::shared_ptr<Buffer>> buffers;
  const auto fill = [&] {
    while (true) buffers.push_back(backend->allocate(1 << 16));
  };
  EXPECT_THROW(fill(), OutOfMemoryError);
  ASSERT_EQ(buffers.size(), 15U);
  // Gaps on both sides must merge, and idle scratch must give way.
  for (const size_t first : {0, 1})
    for (size_t index = first; index < buffers.size(); index += 2) buffers[index].reset();
  backend->write(Values(1 << 16), 1);
  EXPECT_NO_THROW(backend->allocate(15 << 16));
}

TEST(GpuMemory, StateLargerThanTheMappedMemoryCrossesWhileStepsRun) {
  const Values values = random_values(9 << 20, 1);
  const auto buffer = shared_gpu->allocate(sizeof(float) * values.size());
  shared_gpu->import_state(std::as_bytes(std::span(values)), *buffer);
  Values exported(values.size());
  std::thread writer([&] { shared_gpu->export_state(*buffer, std::as_writable_bytes(std::span(exported))); });
  for (int step = 0; step < 20; ++step) {
    const Tensor x = shared_gpu->write(Values(4, static_cast<float>(step)), 4);
    shared_gpu->scale(x, 2);
    EXPECT_EQ(read_all(*shared_gpu, x), Values(4, 2.0F * step));
  }
  writer.join();
  EXPECT_TRUE(exported == values);
}

TEST(GpuCommands, GridsLongerThanADeviceTakesAreCut) {
  const Tensor x = shared_gpu->write(Values(size_t{4} * 70'000, 1), 4);
  const int64_t before = shared_gpu->tally().dispatches;
  shared_gpu->scale(x, 3);
  EXPECT_TRUE(read_all(*shared_gpu, x) == Values(size_t{4} * 70'000, 3));
  EXPECT_EQ(shared_gpu->tally().dispatches - before, 2);
}

TEST(GpuCommands, AWriteWaitsForEarlierReadsAndWrites) {
  const Tensor source = shared_gpu->write(Values(4, 1), 4);
  const Tensor target = shared_gpu->write(Values(4, 2), 4);
  const auto copy = [&] { shared_gpu->copy(*source.buffer, *target.buffer); };
  shared_gpu->wait({});
  const ReversedPhases reversed;

  copy();
  shared_gpu->clear(*target.buffer);
  EXPECT_EQ(read_all(*shared_gpu, target), Values(4, 0));
  copy();
  shared_gpu->clear(*source.buffer);
  EXPECT_EQ(read_all(*shared_gpu, target), Values(4, 1));
}

TEST(GpuCommands, BranchesShareTheirBarriers) {
  constexpr int kLength = 3;
  const auto matrix = shared_gpu->load_matrix(random_weights(WeightType::f32, 8, 8, 1), {WeightType::f32});
  const auto barriers_for = [&](int branches) {
    const Tensor x = shared_gpu->write(Values(8, 1), 8);
    shared_gpu->wait({});
    const int64_t before = shared_gpu->tally().barriers;
    for (int branch = 0; branch < branches; ++branch) {
      Tensor own = x;
      for (int index = 0; index < kLength; ++index) own = shared_gpu->multiply(own, *matrix);
    }
    shared_gpu->wait({});
    return shared_gpu->tally().barriers - before;
  };
  // Until its small buffers have all been made, a new one may have had any owner.
  for (int round = 0; round < 4; ++round) barriers_for(3);
  EXPECT_EQ(barriers_for(1), kLength);
  EXPECT_EQ(barriers_for(3), kLength);
}

TEST(GpuProducts, ATallMatrixHasTheBitsOfAShortOne) {
  // Its threads take two rows each, and its workgroups several tiles. The last row has no partner.
  constexpr int kRows = 8193;
  for (const WeightType type : {WeightType::q4_k, WeightType::q8_0}) {
    const WeightData data = random_weights(type, kRows, 1024, 1);
    const auto whole = shared_gpu->load_matrix(data, {type});
    const auto last = shared_gpu->load_matrix(data.slice_rows(kRows - 100, 100), {type});
    for (const int tokens : {1, 3}) {
      const Tensor x = shared_gpu->write(random_values(size_t{1024} * tokens, 2), 1024);
      EXPECT_EQ(read_all(*shared_gpu, shared_gpu->multiply(x, *whole).slice_columns(kRows - 100, 100)),
                read_all(*shared_gpu, shared_gpu->multiply(x, *last)));
    }
  }
}

// So that a run which is meant to test them cannot pass without.
TEST(CooperativeMatrices, AreUsed) { EXPECT_TRUE(test_gpu().uses_matrices()); }

TEST(GpuCandidates, AreTheBestOfEachClass) {
  constexpr int kClasses = 1024;
  constexpr int kVocabulary = 70'001;
  Values logits = random_values(size_t{2} * kVocabulary, 1);
  logits[kVocabulary + 5 * kClasses + 7] = -INFINITY;
  const Values found = read_all(*shared_gpu, shared_gpu->candidates(shared_gpu->write(logits, kVocabulary)));
  ASSERT_EQ(found.size(), size_t{2} * kClasses * 2 * kClassCandidates);
  for (size_t own = 0; own < kClasses; ++own) {
    std::vector<std::pair<float, float>> sorted;
    for (size_t token = own; token < kVocabulary; token += kClasses) sorted.emplace_back(logits[token], token);
    std::ranges::sort(sorted, std::greater());
    const float* const best = &found[own * 2 * kClassCandidates];
    for (int rank = 0; rank < kClassCandidates; ++rank)
      ASSERT_EQ(std::pair(best[rank], best[kClassCandidates + rank]), sorted[rank]);
    ASSERT_EQ(std::isnan(found[(kClasses + own) * 2 * kClassCandidates]), own == 7);
  }
}

TEST(GpuCommands, LongWorkIsSubmittedInParts) {
  // No time is spent on it, and so none is measured.
  const Replaced<vkCmdDispatch> idle([](auto...) {});
  const auto backend = make_vulkan_backend(test_gpu(), make_cpu_backend(1));
  const auto matrix = backend->load_matrix(random_weights(WeightType::f16, 2048, 512, 1), {WeightType::f16});
  const Tensor x = backend->write(Values(size_t{8000} * 512), 512);
  backend->wait({});
  const int64_t before = backend->tally().submissions;
  backend->wait(backend->multiply(x, *matrix).slice_rows(0, 1));
  EXPECT_GE(backend->tally().submissions - before, 2);
}

TEST(GpuCommands, ALostDeviceFailsEverythingAfterIt) {
  const auto backend = make_vulkan_backend(test_gpu(), make_cpu_backend(1));
  const auto state = backend->allocate(4);
  backend->clear(*state);
  {
    const Replaced<vkQueueSubmit> lost([](auto...) { return VK_ERROR_DEVICE_LOST; });
    EXPECT_THAT([&] { backend->wait({}); }, ThrowsMessage<DeviceLostError>(HasSubstr(test_gpu().name)));
  }
  std::vector<std::byte> bytes(4);
  EXPECT_THROW(backend->export_state(*state, bytes), DeviceLostError);
  EXPECT_THROW(backend->clear(*state), DeviceLostError);
}

TEST(SubmissionBudget, SettlesAtItsTargetOnFastAndSlowDevices) {
  for (const double cost_per_second : {1e10, 1e14}) {
    vulkan::SubmissionBudget budget;
    for (int round = 0; round < 10; ++round) {
      const double seconds = budget.limit() / cost_per_second;
      budget.record(budget.limit(), {seconds, seconds});
      budget.record(100, {0.001, 0.001});  // overhead alone
      budget.record(100, {0, 60});         // nobody waited for it
    }
    EXPECT_NEAR(budget.limit() / cost_per_second, vulkan::SubmissionBudget::kTargetSeconds, 1e-6);
  }
}

TEST(PipelineFile, ReachesTheDriverOnlyIfItIsWhole) {
  const auto folder = std::filesystem::temp_directory_path() / fmt::format("weir-pipelines-{}", getpid());
  static size_t given_bytes = 0;
  const Replaced<vkCreatePipelineCache> spy([](VkDevice device, const VkPipelineCacheCreateInfo* info, auto... rest) {
    given_bytes = info->initialDataSize;
    return Replaced<vkCreatePipelineCache>::real(device, info, rest...);
  });
  const auto start = [&] {
    make_vulkan_backend(test_gpu(), make_cpu_backend(1), folder);
    return given_bytes;
  };
  EXPECT_EQ(start(), 0U);
  EXPECT_GT(start(), 0U);
  const std::filesystem::path file = std::filesystem::directory_iterator(folder)->path();
  std::fstream(file, std::ios::in | std::ios::out | std::ios::ate).seekp(-1, std::ios::end) << '?';
  EXPECT_EQ(start(), 0U);
  resize_file(file, 5);
  EXPECT_EQ(start(), 0U);
  EXPECT_GT(start(), 0U);
  remove_all(folder);
}

}  // namespace
}  // namespace weir

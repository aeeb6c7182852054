// Matrices that the CPU holds, multiplied on the GPU.
#include <optional>

#include "compute/cpu/cpu_backend.h"
#include "compute/cpu/kernels.h"
#include "compute/operations/operation_suite.h"
#include "compute/vulkan/fused_arithmetic.h"

namespace weir {
namespace {

class Streaming : public testing::Test {
 protected:
  using Compute = std::function<Tensor(Backend&)>;

  // A real GPU needs no help. Small buffers cut a small matrix into pieces.
  static std::unique_ptr<GpuBackend> open(std::unique_ptr<Backend> host = make_cpu_backend(2)) {
    Gpu gpu = test_gpu();
    gpu.largest_buffer = size_t{1} << 19;
    return make_vulkan_backend(gpu, std::move(host));
  }

  static void expect_the_bits_of_the_cpu(GpuBackend& gpu, const Compute& compute) {
    gpu.stream_from(std::nullopt);
    const Values on_host = read_all(gpu, compute(gpu));
    gpu.stream_from(0);
    const double before = gpu.tally().multiply_adds;
    EXPECT_TRUE(read_all(gpu, compute(gpu)) == on_host);
    EXPECT_GT(gpu.tally().multiply_adds, before) << "nothing was streamed";
  }

  static FeedForward network(Backend& ops, const MatrixOptions& options, int hidden, int count = 1) {
    const auto load = [&](int rows, int columns, unsigned seed) {
      WeightData data = random_weights(options.type, rows, columns, seed, count);
      data.scales = random_values(count, seed, 0.1F);
      return ops.load_matrix(data, options);
    };
    return {load(hidden, kWidth, 1), load(hidden, kWidth, 2), load(kWidth, hidden, 3), Activation::gelu};
  }

  static Tensor inputs(Backend& ops, int rows, int columns = kWidth) {
    return ops.write(random_values(static_cast<size_t>(rows) * columns, 4), columns);
  }

  static void expect_network(GpuBackend& gpu, const MatrixOptions& options, int hidden) {
    SCOPED_TRACE(describe(options.type).name);
    const FeedForward weights = network(gpu, options, hidden);
    expect_the_bits_of_the_cpu(gpu, [&](Backend& ops) { return ops.feed_forward(inputs(ops, 15), weights); });
  }

  static constexpr int kWidth = 512;
  std::optional<FusedArithmetic> fused_ =
      test_gpu().kind == GpuKind::software ? std::make_optional<FusedArithmetic>() : std::nullopt;
};

TEST_F(Streaming, ANetworkInPiecesHasTheBitsOfTheCpu) {
  expect_network(*open(), {.type = WeightType::q4_k, .on_host = true}, 2048);
}

TEST_F(Streaming, ExpertsInPiecesHaveTheBitsOfTheCpu) {
  constexpr int kExperts = 9;
  const auto gpu = open();
  FeedForward weights = network(*gpu, {.type = WeightType::q8_0, .repack = false, .on_host = true}, 288, kExperts);
  weights.activation = Activation::silu;
  Values logits = random_values(size_t{70} * kExperts, 5);
  // One that nobody chooses, and one for which a tile is too small.
  for (size_t first = 0; first < logits.size(); first += kExperts)
    std::tie(logits[first + 2], logits[first + 4]) = std::pair(-9, 2);
  expect_the_bits_of_the_cpu(*gpu, [&](Backend& ops) {
    return ops.experts(inputs(ops, 70), ops.write(logits, kExperts), weights, {3, inputs(ops, 1, kExperts)});
  });
}

TEST_F(Streaming, WaitsUntilItPaysAndLeavesFloatsWhereTheyAre) {
  const auto gpu = open();
  gpu->stream_from(50);
  const auto streams = [&](WeightType type, int rows) {
    const auto matrix = gpu->load_matrix(random_weights(type, 32, kWidth, 1), {.type = type, .on_host = true});
    const double before = gpu->tally().multiply_adds;
    gpu->wait(gpu->multiply(inputs(*gpu, rows), *matrix));
    return gpu->tally().multiply_adds > before;
  };
  // A byte of Q4_K holds 16/9 values.
  EXPECT_FALSE(streams(WeightType::q4_k, 28));
  EXPECT_TRUE(streams(WeightType::q4_k, 29));
  EXPECT_FALSE(streams(WeightType::f16, 200));
}

TEST_F(Streaming, EveryTypeHasTheBitsOfTheCpu) {
  const auto gpu = open();
  for (int index = 0; index < kWeightTypeCount; ++index) {
    const auto type = static_cast<WeightType>(index);
    if (is_quantised(type)) expect_network(*gpu, {.type = type, .on_host = true, .compact = true}, 256);
  }
}

TEST_F(Streaming, EveryWidthOfPanelsHasTheBitsOfTheCpu) {
  for (const cpu::Kernels* kernels : cpu::supported_kernels())
    expect_network(*open(make_cpu_backend(1, *kernels)), {.type = WeightType::q6_k, .on_host = true}, 256);
}

}  // namespace
}  // namespace weir

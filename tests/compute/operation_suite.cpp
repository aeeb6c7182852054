#include "compute/operation_suite.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numbers>
#include <random>

#include "compute/cpu/cpu_backend.h"
#include "compute/half.h"

namespace weir {
namespace {

std::vector<const cpu::Kernels*> kernels_to_test() {
  std::vector<const cpu::Kernels*> all(cpu::supported_kernels().begin(), cpu::supported_kernels().end());
#ifdef WEIR_EMULATED_KERNELS
  all.push_back(&kEmulatedAvx512Kernels);
  if (__builtin_cpu_supports("avx2")) all.push_back(&kEmulatedAvxVnniKernels);
#endif
  return all;
}

std::string name_of_kernels(const testing::TestParamInfo<const cpu::Kernels*>& info) {
  std::string name = info.param->name;
  std::erase_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  return name;
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(Cpu, OperationTest, testing::ValuesIn(kernels_to_test()), name_of_kernels);

OperationTest::OperationTest()
    : ops_(make_cpu_backend(3, *GetParam())), reference_(make_cpu_backend(1, cpu::kScalarKernels)) {}

Values random_values(size_t count, unsigned seed, float deviation) {
  std::mt19937 generator(seed);
  std::normal_distribution<float> normal(0, deviation);
  Values values(count);
  for (float& value : values) value = normal(generator);
  return values;
}

WeightData random_weights(WeightType type, int rows, int columns, unsigned seed, int count) {
  std::mt19937 generator(seed);
  const WeightTypeInfo& info = describe(type);
  const size_t matrix_bytes = rows * row_bytes(type, columns);
  const auto bytes = std::make_shared<std::vector<std::byte>>(matrix_bytes * count);
  Values values(info.block_values);
  for (size_t start = 0; start < bytes->size(); start += info.block_bytes) {
    const std::span<std::byte> block = std::span(*bytes).subspan(start, info.block_bytes);
    for (std::byte& byte : block) byte = static_cast<std::byte>(generator());
    // Bytes are redrawn until the scales, wherever the type keeps them, are of a usual size.
    for (;;) {
      dequantise(type, block.data(), values);
      if (std::all_of(values.begin(), values.end(), [](float x) { return std::abs(x) < 4; }) &&
          std::any_of(values.begin(), values.end(), [](float x) { return std::abs(x) > 0.01F; }))
        break;
      for (size_t i = 0; i < std::min<size_t>(4, block.size()); ++i) {
        block[i] = static_cast<std::byte>(generator());
        block[block.size() - 1 - i] = static_cast<std::byte>(generator());
      }
    }
  }
  WeightData data{.type = type, .rows = rows, .columns = columns, .owner = bytes};
  for (int index = 0; index < count; ++index) data.matrices.push_back(bytes->data() + index * matrix_bytes);
  return data;
}

Values read_all(Backend& backend, const Tensor& x) {
  Values values(static_cast<size_t>(x.rows) * x.columns);
  backend.read(x, values);
  return values;
}

void expect_close(std::span<const float> found, std::span<const double> expected, double tolerance) {
  ASSERT_EQ(found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i) ASSERT_NEAR(found[i], expected[i], tolerance) << "at " << i;
}

double activate_exactly(Activation activation, double x) {
  if (activation == Activation::gelu)
    return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  return (activation == Activation::silu ? x : 1) / (1 + std::exp(-x));
}

}  // namespace weir

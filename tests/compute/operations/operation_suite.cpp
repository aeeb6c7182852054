#include "compute/operations/operation_suite.h"

#include <cmath>
#include <numbers>

#include "compute/cpu/cpu_backend.h"
#include "compute/cpu/kernels.h"

namespace weir {

OperationTest::OperationTest() : ops_(GetParam().make()), reference_(make_cpu_backend(1, cpu::kScalarKernels)) {}

Values OperationTest::run(const std::function<Tensor(Backend&)>& compute) {
  Values values = read_all(*ops_, compute(*ops_));
  const Values expected = read_all(*reference_, compute(*reference_));
  if (GetParam().has_reference_bits) {
    EXPECT_EQ(values, expected);
    return values;
  }
  // Loose, since inputs are rounded in other blocks. The formulas hold each back end closer.
  double error = 0;
  double energy = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    error += std::pow(values.at(i) - expected[i], 2);
    energy += std::pow(expected[i], 2);
  }
  EXPECT_LE(error, 1e-3 * energy);
  return values;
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
  if (activation == Activation::erf_gelu) return x * std::erfc(-x / std::sqrt(2.0)) / 2;
  if (activation == Activation::gelu)
    return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  return (activation == Activation::silu ? x : 1) / (1 + std::exp(-x));
}

}  // namespace weir

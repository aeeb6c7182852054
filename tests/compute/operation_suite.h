// Every operation is tested on every instruction set that can run here, natively or through SIMDe: against its
// formula in double precision, and for equal bits against the scalar reference.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <span>
#include <vector>

#include "compute/backend.h"
#include "compute/cpu/kernels.h"

namespace weir {

using Values = std::vector<float>;

extern const cpu::Kernels kEmulatedAvxVnniKernels;
extern const cpu::Kernels kEmulatedAvx512Kernels;

// Standard normal, times `deviation`.
Values random_values(size_t count, unsigned seed, float deviation = 1);

// Random bytes of any type, with finite scales. The values have magnitudes of at most a few units.
WeightData random_weights(WeightType type, int rows, int columns, unsigned seed, int count = 1);

Values read_all(Backend& backend, const Tensor& x);

class OperationTest : public testing::TestWithParam<const cpu::Kernels*> {
 protected:
  OperationTest();

  // Runs `compute(backend)` here with three threads, checks it against the scalar reference with one, and returns it.
  template <typename Compute>
  Values run(const Compute& compute) {
    Values values = read_all(*ops_, compute(*ops_));
    EXPECT_EQ(values, read_all(*reference_, compute(*reference_)));
    return values;
  }

  std::unique_ptr<Backend> ops_;
  std::unique_ptr<Backend> reference_;
};

void expect_close(std::span<const float> found, std::span<const double> expected, double tolerance);

double activate_exactly(Activation activation, double x);

}  // namespace weir

#include "compute/cpu/matrix_trial.h"

#include <gtest/gtest.h>

#include <cmath>

namespace weir::cpu {
namespace {

constexpr int kTried = static_cast<int>(WeightType::q4_k);
constexpr int kOther = static_cast<int>(WeightType::q6_k);

template <int Type, bool Right = true>
void stand_in(const PanelProduct& product) {
  kScalarKernels.products[Type].multiply_wide(product);
  float& last = product.output[product.tokens * product.output_stride - 1];
  if (!Right) last = std::nextafter(last, 1e9F);
}

// The unit costs `fixed`, and half as much for each token as the set does.
ChosenKernels trial(double fixed, void (*other)(const PanelProduct&) = nullptr) {
  MatrixUnit unit{"unit", 16, {}};
  unit.multiply[kTried] = stand_in<kTried>;
  unit.multiply[kOther] = other;
  return try_matrix_unit(kScalarKernels, unit, [&](auto multiply, const PanelProduct& product) {
    multiply(product);
    return multiply == stand_in<kTried> || multiply == other ? fixed + product.tokens / 2.0 : product.tokens;
  });
}

TEST(MatrixTrial, AUnitIsUsedFromWhereItIsFaster) {
  for (const auto& [fixed, tokens] : {std::pair{0, 16}, {10, 32}, {40, 126}}) {
    const ChosenKernels chosen = trial(fixed);
    EXPECT_EQ(chosen.description, "scalar with unit");
    EXPECT_NE(chosen.kernels.products[kTried].multiply_by_matrices, nullptr);
    EXPECT_EQ(chosen.kernels.products[kTried].matrix_tokens, tokens);
    EXPECT_EQ(chosen.kernels.products[kOther].multiply_by_matrices, nullptr);
  }
}

TEST(MatrixTrial, ASlowerUnitIsLeftOut) {
  const ChosenKernels chosen = trial(62);
  EXPECT_EQ(chosen.description, "scalar without unit, which is slower");
  EXPECT_EQ(chosen.kernels.products[kTried].multiply_by_matrices, nullptr);
}

TEST(MatrixTrial, OneWrongBitRulesOutEveryType) {
  const ChosenKernels chosen = trial(0, stand_in<kOther, false>);
  EXPECT_EQ(chosen.description, "scalar without unit, which failed its check");
  EXPECT_EQ(chosen.kernels.products[kTried].multiply_by_matrices, nullptr);
}

}  // namespace
}  // namespace weir::cpu

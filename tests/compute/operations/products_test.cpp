#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "base/error.h"
#include "compute/operations/operation_suite.h"

namespace weir {
namespace {

std::vector<WeightType> all_weight_types() {
  std::vector<WeightType> types(kWeightTypeCount);
  for (int index = 0; index < kWeightTypeCount; ++index) types[index] = static_cast<WeightType>(index);
  return types;
}

// Two or three spans, the last one short where the type allows it.
int columns_for(WeightType type) {
  const int block = describe(type).block_values;
  return block == 256 ? 512 : block == 1 ? 261 : 384 - block % 128;
}

template <typename Number>
std::vector<double> multiply_exactly(const std::vector<Number>& x, const WeightData& data, int matrix = 0) {
  const Values weights = data.to_floats();
  std::vector<double> result;
  for (size_t start = 0; start < x.size(); start += data.columns) {
    for (size_t row = 0; row < static_cast<size_t>(data.rows); ++row) {
      const float* first = &weights[(static_cast<size_t>(matrix) * data.rows + row) * data.columns];
      result.push_back(std::inner_product(first, first + data.columns, &x[start], 0.0));
    }
  }
  return result;
}

auto product_of(const Values& x, const WeightData& data, const MatrixOptions& options) {
  return [=](Backend& ops) { return ops.multiply(ops.write(x, data.columns), *ops.load_matrix(data, options)); };
}

TEST_P(OperationTest, ProductsAreExactForEveryTypeAndAnyNumberOfRows) {
  constexpr int kRows = 35;
  constexpr int kTokens = 19;
  for (const WeightType type : all_weight_types()) {
    SCOPED_TRACE(describe(type).name);
    const WeightData data = random_weights(type, kRows, columns_for(type), 9);
    const Values x = exact_inputs(kTokens, data.columns);
    const Values together = run(product_of(x, data, {type}));
    expect_close(together, multiply_exactly(x, data), 1e-4);

    const auto unpacked = ops_->load_matrix(data, {.type = type, .repack = false});
    for (int count = 1; count <= 8; ++count) {
      const Tensor last_rows = ops_->write(x, data.columns).slice_rows(kTokens - count, count);
      EXPECT_EQ(read_all(*ops_, ops_->multiply(last_rows, *unpacked)),
                Values(together.end() - std::ptrdiff_t{count} * kRows, together.end()));
    }
  }
}

TEST_P(OperationTest, TheCompactFormGivesTheBitsOfTheWideOne) {
  using enum WeightType;
  for (const WeightType type : {iq2_xxs, iq2_xs, iq2_s, iq3_xxs, iq3_s}) {
    SCOPED_TRACE(describe(type).name);
    // Enough to meet nearly every entry of the grid.
    const WeightData data = random_weights(type, 67, 768, 9);
    const Values x = random_values(data.columns, 1);
    const Values wide = run(product_of(x, data, {type}));
    for (const bool repack : {true, false})
      EXPECT_EQ(read_all(*ops_, product_of(x, data, {.type = type, .repack = repack, .compact = true})(*ops_)), wide);
  }
}

TEST_P(OperationTest, EveryFloat8IsMultipliedExactly) {
  std::vector<uint8_t> bytes(256);
  std::iota(bytes.begin(), bytes.end(), 0);
  const WeightData data{.type = WeightType::f8_e4m3,
                        .rows = 256,
                        .columns = 1,
                        .matrices = {reinterpret_cast<const std::byte*>(bytes.data())}};
  const Values expected = data.to_floats();
  EXPECT_TRUE(std::isnan(expected[0x7F]) && std::isnan(expected[0xFF]));
  EXPECT_THAT(read_all(*ops_, product_of({1}, data, {data.type})(*ops_)),
              testing::Pointwise(testing::NanSensitiveFloatEq(), expected));
}

TEST_P(OperationTest, AMatrixsScaleReachesProductsRangesAndTables) {
  constexpr int kRows = 35;
  WeightData data = random_weights(WeightType::nvfp4, kRows, 64, 9);
  const Values plain = data.to_floats();
  data.scales = {-0.3F};
  for (const int tokens : {1, 15}) {
    const Values x = exact_inputs(tokens, data.columns);
    expect_close(run(product_of(x, data, {data.type})), multiply_exactly(x, data), 1e-4);
  }
  const Tensor x = ops_->write(exact_inputs(1, data.columns), data.columns);
  const auto matrix = ops_->load_matrix(data, {data.type});
  const RowRange all{0, kRows};
  EXPECT_EQ(read_all(*ops_, ops_->multiply_ranges(x, *matrix, {&all, 1})), read_all(*ops_, ops_->multiply(x, *matrix)));

  const int32_t token = 0;
  const Values row = read_all(*ops_, ops_->embed(*ops_->load_table(data), {&token, 1}, 2));
  for (int column = 0; column < data.columns; ++column) EXPECT_FLOAT_EQ(row[column], -0.6F * plain[column]);
}

TEST_P(OperationTest, ARowsProductIsTheSameInBatchesAround512) {
  for (const WeightType type : {WeightType::q4_k, WeightType::f16}) {
    // Long enough that a GPU's slices are uneven.
    const WeightData data = random_weights(type, 3, 768, 9);
    const Values x = exact_inputs(513, data.columns);
    const auto matrix = ops_->load_matrix(data, {type});
    const Tensor inputs = ops_->write(x, data.columns);
    const Values all = read_all(*ops_, ops_->multiply(inputs, *matrix));
    expect_close(all, multiply_exactly(x, data), 2e-4);
    for (const int count : {1, 511, 512}) {
      EXPECT_EQ(read_all(*ops_, ops_->multiply(inputs.slice_rows(513 - count, count), *matrix)),
                Values(all.end() - std::ptrdiff_t{count} * data.rows, all.end()));
    }
  }
}

TEST_P(OperationTest, RangesGiveTheColumnsOfTheWholeProduct) {
  constexpr int kRows = 301;
  // Within a panel, across panels and tasks, empty, and up to a short last panel.
  const std::vector<RowRange> ranges{{290, 11}, {3, 2}, {7, 0}, {30, 240}};
  for (const WeightType type : {WeightType::q6_k, WeightType::f16}) {
    const WeightData data = random_weights(type, kRows, 256, 9);
    const Tensor x = ops_->write(random_values(512, 1), 256);
    const auto matrix = ops_->load_matrix(data, {.type = type, .repack = type == WeightType::q6_k});
    const Values whole = read_all(*ops_, ops_->multiply(x, *matrix));
    Values expected;
    for (const int start : {0, kRows})
      for (const auto [first, count] : ranges) std::copy_n(&whole[start + first], count, std::back_inserter(expected));
    EXPECT_EQ(read_all(*ops_, ops_->multiply_ranges(x, *matrix, ranges)), expected);
    EXPECT_THROW(ops_->multiply_ranges(x, *matrix, std::vector<RowRange>{{300, 2}}), Error);
  }
}

// 0 where a block starts with its scales.
size_t scale_bytes_at_end(WeightType type) {
  using enum WeightType;
  switch (type) {
    case q2_k: return 20;
    case q3_k:
    case q6_k: return 18;
    case iq1_m: return 8;
    case tq1_0:
    case tq2_0: return 2;
    default: return 0;
  }
}

TEST_P(OperationTest, ExtremeCodesDoNotOverflowTheSums) {
  for (const WeightType type : all_weight_types()) {
    if (!is_quantised(type)) continue;
    // Between them these give each type its lowest and its highest code, under finite scales.
    for (const int fill : {0x00, 0x77, 0x80, 0xFF}) {
      SCOPED_TRACE(fmt::format("{} {}", describe(type).name, fill));
      std::vector<std::byte> bytes(row_bytes(type, 256), static_cast<std::byte>(fill));
      const size_t block = describe(type).block_bytes;
      const size_t last_scale_bytes = scale_bytes_at_end(type);
      for (size_t start = 0; start < bytes.size(); start += block) {
        const size_t count = block < 40             ? block % 4 + (block % 4 == 0 ? 4 : 0)
                             : last_scale_bytes > 0 ? last_scale_bytes
                                                    : 16;
        std::fill_n(&bytes[start + (last_scale_bytes > 0 ? block - count : 0)], count, std::byte{0x2D});
        if (type == WeightType::q2_k) std::fill_n(&bytes[start], 16, std::byte{0x2F});
      }
      const WeightData data{.type = type, .rows = 1, .columns = 256, .matrices = {bytes.data()}};
      // Many tokens may take other instructions.
      for (const auto& [input, tokens] : {std::pair{-127.0F, 1}, {127.0F, 1}, {-127.0F, 16}}) {
        const Values x(size_t{256} * tokens, input);
        const double expected = multiply_exactly(x, data)[0];
        EXPECT_NEAR(run(product_of(x, data, {type}))[0], expected, 1e-5 * std::abs(expected));
      }
    }
  }
}

TEST_P(OperationTest, SubnormalScalesAreNotFlushed) {
  for (const uint16_t scale : {0x0001, 0x83FF}) {
    std::vector<std::byte> block(row_bytes(WeightType::q8_0, 32), std::byte{3});
    std::memcpy(block.data(), &scale, sizeof scale);
    const WeightData data{.type = WeightType::q8_0, .rows = 1, .columns = 32, .matrices = {block.data()}};
    const Values x(32, 127);
    EXPECT_FLOAT_EQ(read_all(*ops_, product_of(x, data, {data.type})(*ops_))[0], multiply_exactly(x, data)[0]);
  }
}

TEST_P(OperationTest, LongBatchesAndMixedTypesShareACall) {
  const Values x = exact_inputs(140, 256);
  const WeightData first = random_weights(WeightType::q4_k, 3, 256, 10);
  const WeightData second = random_weights(WeightType::q8_0, 2, 256, 11);
  const auto a = ops_->load_matrix(first, {first.type});
  const auto b = ops_->load_matrix(second, {second.type});
  const std::vector<Tensor> outputs = ops_->project(ops_->write(x, 256), std::vector<const Matrix*>{a.get(), b.get()});
  expect_close(read_all(*ops_, outputs[0]), multiply_exactly(x, first), 1e-4);
  expect_close(read_all(*ops_, outputs[1]), multiply_exactly(x, second), 1e-4);
  EXPECT_EQ(ops_->multiply(ops_->write({}, 256), *a).rows, 0);
  EXPECT_THROW(ops_->multiply(ops_->write(x, 128), *a), Error);
}

TEST_P(OperationTest, QuantisingAtLoadEqualsLoadingQuantised) {
  const WeightData data = random_weights(WeightType::bf16, 19, 96, 12);
  const Values x = random_values(size_t{3} * 96, 13);
  for (const WeightType type : {WeightType::q8_0, WeightType::q4_0}) {
    std::vector<std::byte> bytes(data.rows * row_bytes(type, 96));
    quantise(type, data.to_floats(), bytes.data());
    const WeightData quantised{.type = type, .rows = data.rows, .columns = 96, .matrices = {bytes.data()}};
    const Values expected = run(product_of(x, quantised, {type}));
    EXPECT_EQ(run(product_of(x, data, {type})), expected);
    EXPECT_EQ(run(product_of(x, data, {.type = type, .repack = false})), expected);
    EXPECT_THROW(ops_->load_matrix(quantised, {WeightType::q5_0}), Error);
  }
}

TEST(Quantising, KeepsANotANumber) {
  Values values(32, 1);
  values[5] = std::nanf("");
  for (const WeightType type : {WeightType::q8_0, WeightType::q4_0}) {
    std::vector<std::byte> bytes(row_bytes(type, 32));
    quantise(type, values, bytes.data());
    const WeightData quantised{.type = type, .rows = 1, .columns = 32, .matrices = {bytes.data()}};
    EXPECT_TRUE(std::isnan(quantised.to_floats()[5]));
  }
}

TEST_P(OperationTest, ANotANumberReachesTheOutputOfItsOwnRowOnly) {
  const WeightData data = random_weights(WeightType::q4_k, 1, 256, 14);
  Values x(size_t{3} * 256, 0);
  x[300] = NAN;
  std::fill(x.begin() + 512, x.end(), 70000);
  const Values found = read_all(*ops_, product_of(x, data, {data.type})(*ops_));
  EXPECT_EQ(found[0], 0);
  EXPECT_TRUE(std::isnan(found[1]));
  EXPECT_NEAR(found[2], multiply_exactly(x, data)[2], 10);
}

struct ExpertWeights {
  static constexpr int kWidth = 40;
  static constexpr int kCount = 5;
  WeightData gate = random_weights(WeightType::f16, 37, kWidth, 15, kCount);
  WeightData up = random_weights(WeightType::f32, 37, kWidth, 16, kCount);
  WeightData down = random_weights(WeightType::bf16, kWidth, 37, 17, kCount);

  ExpertWeights() {
    gate.scales = {0.5F, 1, -0.7F, 0.2F, 0.9F};
    up.scales = {0.9F, -0.4F, 0.1F, 1, 0.6F};
    down.scales = {0.8F, 0.3F, 1.1F, -0.5F, 0.7F};
  }

  FeedForward load(Backend& ops) const {
    return {ops.load_matrix(gate, {gate.type}), ops.load_matrix(up, {up.type}), ops.load_matrix(down, {down.type}),
            Activation::gelu};
  }

  std::vector<double> apply(const Values& x, int expert) const {
    std::vector<double> hidden = multiply_exactly(x, up, expert);
    const std::vector<double> gates = multiply_exactly(x, gate, expert);
    for (size_t i = 0; i < hidden.size(); ++i) hidden[i] *= activate_exactly(Activation::gelu, gates[i]);
    return multiply_exactly(hidden, down, expert);
  }
};

TEST_P(OperationTest, FeedForwardMatchesItsFormula) {
  const ExpertWeights weights;
  const Values x = random_values(size_t{9} * weights.kWidth, 18, 0.3F);
  expect_close(run([&](Backend& ops) { return ops.feed_forward(ops.write(x, weights.kWidth), weights.load(ops)); }),
               weights.apply(x, 0), 1e-4);
}

TEST_P(OperationTest, ExpertsAreChosenWeightedAndScaled) {
  constexpr size_t kRows = 11;
  constexpr size_t kWidth = ExpertWeights::kWidth;
  constexpr size_t kCount = ExpertWeights::kCount;
  const ExpertWeights weights;
  const Values x = random_values(kRows * kWidth, 19, 0.3F);
  const Values scales = random_values(kCount, 20);
  Values logits = random_values(kRows * kCount, 21);
  std::fill_n(logits.begin(), kCount, 1);

  std::vector<double> expected(x.size());
  for (size_t row = 0; row < kRows; ++row) {
    const float* own = &logits[row * kCount];
    std::vector order{0, 1, 2, 3, 4};
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return own[a] > own[b]; });
    const double total = std::exp(own[order[0]]) + std::exp(own[order[1]]);
    for (const int expert : {order[0], order[1]}) {
      const std::vector<double> output = weights.apply(Values(&x[row * kWidth], &x[row * kWidth] + kWidth), expert);
      for (size_t i = 0; i < kWidth; ++i)
        expected[row * kWidth + i] += output[i] * scales[expert] * std::exp(own[expert]) / total;
    }
  }
  const auto route = [&](Backend& ops) {
    return ops.experts(ops.write(x, kWidth), ops.write(logits, kCount), weights.load(ops),
                       {2, ops.write(scales, kCount)});
  };
  expect_close(run(route), expected, 1e-4);

  // Enough rows for several tiles of each expert.
  Values many;
  Values many_logits;
  for (int copy = 0; copy < 10; ++copy) {
    many.insert(many.end(), x.begin(), x.end());
    many_logits.insert(many_logits.end(), logits.begin(), logits.end());
  }
  const Tensor together = ops_->experts(ops_->write(many, kWidth), ops_->write(many_logits, kCount),
                                        weights.load(*ops_), {2, ops_->write(scales, kCount)});
  const Values alone = read_all(*ops_, route(*ops_));
  for (int first = 0; first < together.rows; first += kRows)
    EXPECT_EQ(read_all(*ops_, together.slice_rows(first, kRows)), alone);

  std::fill(logits.begin(), logits.end(), NAN);
  EXPECT_TRUE(std::isnan(read_all(*ops_, route(*ops_))[0]));
}

}  // namespace
}  // namespace weir

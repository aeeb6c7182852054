#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "compute/half.h"
#include "compute/operations/operation_suite.h"

namespace weir {
namespace {

TEST_P(OperationTest, RowsAreJoinedSavedAndLoaded) {
  const Tensor x = ops_->write(Values{1, 2, 3, 4, 5, 6}, 3);
  const std::vector<Tensor> parts{x.slice_columns(1, 2), x.slice_rows(0, 0).slice_columns(0, 2), x.slice_columns(0, 2)};
  EXPECT_EQ(read_all(*ops_, ops_->join_rows(parts)), (Values{2, 3, 5, 6, 1, 2, 4, 5}));
  EXPECT_EQ(read_all(*ops_, ops_->join_columns(parts[0], x)), (Values{2, 3, 1, 2, 3, 5, 6, 4, 5, 6}));
  const std::shared_ptr<Buffer> state = ops_->allocate(6 * sizeof(float));
  ops_->save_row(x.slice_rows(0, 1), *state, 3);
  ops_->save_row(x.slice_rows(1, 1), *state, 0);
  EXPECT_EQ(read_all(*ops_, ops_->load_row(*state, 1, 4)), (Values{5, 6, 1, 2}));

  EXPECT_THROW(ops_->join_rows({}), Error);
  EXPECT_THROW(ops_->join_rows(std::vector{x, parts[0]}), Error);
  EXPECT_THROW(ops_->join_columns(x, parts[1]), Error);
  EXPECT_THROW(ops_->save_row(x, *state, 0), Error);
  EXPECT_THROW(ops_->save_row(x.slice_rows(0, 1), *state, 4), Error);
  EXPECT_THROW(ops_->load_row(*state, 3, 4), Error);
}

TEST_P(OperationTest, StreamsAreNormedMixedAndAddedTo) {
  constexpr int kRows = 3;
  constexpr int kStreams = 4;
  constexpr int kWidth = 530;
  constexpr int kColumns = kStreams * kWidth;
  const Values x = random_values(size_t{kRows} * kColumns, 1);
  const Values gates = random_values(x.size(), 2);
  const Values weights = random_values(kColumns, 3);
  const Values shares = random_values(size_t{kRows} * kStreams, 4);
  const Values found = run([&](Backend& ops) {
    Tensor streams = ops.write(x, kColumns);
    const Tensor normed = ops.norm_streams(streams, {ops.write(weights, kColumns), 0}, kStreams);
    ops.add_to_streams(streams, ops.mix_streams(normed, ops.write(gates, kColumns), kStreams),
                       ops.write(shares, kStreams));
    return streams;
  });

  std::vector<double> means(size_t{kRows} * kWidth);
  for (size_t first = 0; first < x.size(); first += kWidth) {
    double squares = 0;
    for (size_t i = first; i < first + kWidth; ++i) squares += x[i] * x[i] / kWidth;
    for (size_t i = first; i < first + kWidth; ++i) {
      means[i / kColumns * kWidth + i % kWidth] += x[i] / std::sqrt(squares) * weights[i % kColumns] *
                                                   activate_exactly(Activation::sigmoid, gates[i]) / kStreams;
    }
  }
  std::vector<double> expected(x.size());
  for (size_t i = 0; i < x.size(); ++i)
    expected[i] = x[i] + shares[i / kWidth] * means[i / kColumns * kWidth + i % kWidth];
  expect_close(found, expected, 1e-5);
}

TEST_P(OperationTest, TheSignedRootOfASumKeepsItsSignAndAFloor) {
  const Values x{10, 8, -1, -7, 3, -3, 0, -1e-9F};
  const std::vector<double> expected{3, -2, 0, -1e-3};
  expect_close(run([&](Backend& ops) { return ops.signed_root_of_sum(ops.write(x, 2), 0.5F); }), expected, 1e-5);
}

TEST_P(OperationTest, NormMatchesItsFormulaAtAnyWidth) {
  for (const int columns : {1, 7, 32, 45, 256, 1001}) {
    const Values x = random_values(size_t{40} * columns, 1);
    const Values residual = random_values(x.size(), 2);
    const Values weight = random_values(columns, 3);
    std::vector<double> plain(x.size());
    std::vector<double> added(x.size());
    for (size_t start = 0; start < x.size(); start += columns) {
      double squares = 0;
      for (int i = 0; i < columns; ++i) squares += x[start + i] * x[start + i];
      for (int i = 0; i < columns; ++i) {
        plain[start + i] = x[start + i] / std::sqrt(squares / columns + 0.01);
        added[start + i] = residual[start + i] + plain[start + i] * weight[i];
      }
    }
    expect_close(run([&](Backend& ops) { return ops.norm(ops.write(x, columns), {.epsilon = 0.01F}); }), plain, 1e-5);
    const auto add_normed = [&](Backend& ops) {
      Tensor sum = ops.write(residual, columns);
      ops.add_normed(sum, ops.write(x, columns), {ops.write(weight, columns), 0.01F});
      return sum;
    };
    expect_close(run(add_normed), added, 1e-5);
  }
}

TEST_P(OperationTest, ActivationsMatchTheirFormulasFarIntoTheTails) {
  Values gates = random_values(501, 4, 5);
  gates.insert(gates.end(), {0, -200, 200, -85, 70000, -70000});
  const int count = static_cast<int>(gates.size());
  for (const Activation activation : {Activation::silu, Activation::gelu, Activation::erf_gelu, Activation::sigmoid}) {
    const double tolerance = activation == Activation::erf_gelu ? 2e-6 : 1e-6;
    for (const int columns : {count, 1}) {
      const Values found = run([&](Backend& ops) {
        Tensor x = ops.write(Values(count, 2), columns);
        ops.gate(x, ops.write(gates, columns), activation);
        return x;
      });
      for (int i = 0; i < count; ++i)
        EXPECT_NEAR(found[i], 2 * activate_exactly(activation, gates[i]), tolerance * (1 + std::abs(found[i])))
            << gates[i];
    }
  }
}

TEST_P(OperationTest, ActivatesClampsAndCentresAtAnyWidth) {
  for (const int columns : {1, 7, 72, 1001}) {
    const Values x = random_values(size_t{9} * columns, 1, 3);
    std::vector<double> activated;
    std::vector<double> clamped;
    std::vector<double> centred;
    for (size_t index = 0; index < x.size(); ++index) {
      const auto row = std::span(x).subspan(index / columns * columns, columns);
      activated.push_back(activate_exactly(Activation::gelu, x[index]));
      clamped.push_back(std::clamp(x[index], -0.5F, 2.0F));
      centred.push_back(x[index] - std::accumulate(row.begin(), row.end(), 0.0) / columns);
    }
    const auto activate = [&](Backend& ops) {
      Tensor values = ops.write(x, columns);
      ops.activate(values, Activation::gelu);
      return values;
    };
    expect_close(run(activate), activated, 1e-5);
    expect_close(run([&](Backend& ops) { return ops.clamp(ops.write(x, columns), -0.5F, 2); }), clamped, 1e-9);
    expect_close(run([&](Backend& ops) { return ops.centre(ops.write(x, columns)); }), centred, 1e-5);
  }
  EXPECT_TRUE(std::isnan(read_all(*ops_, ops_->clamp(ops_->write(Values{NAN}, 1), 0, 1)).front()));
}

TEST_P(OperationTest, ARepeatedRowIsABiasOrAFactor) {
  const Tensor x = ops_->write(Values{1, 2, 3, 4, 5, 6}, 3);
  const Tensor row = ops_->write(Values{10, -1, 0}, 3).repeated(2);
  ops_->add(x, row);
  ops_->gate(x, row, Activation::identity);
  EXPECT_EQ(read_all(*ops_, ops_->join_columns(x, row)), (Values{110, -1, 0, 10, -1, 0, 140, -4, 0, 10, -1, 0}));
}

TEST_P(OperationTest, SoftCapIsATangent) {
  Values logits = random_values(20001, 5, 40);
  logits.insert(logits.end(), {1e30F, -1e30F, 0});
  std::vector<double> expected;
  for (const float logit : logits) expected.push_back(30 * std::tanh(logit / 30.0));
  const auto cap = [&](Backend& ops) {
    Tensor x = ops.write(logits, static_cast<int>(logits.size()) / 2);
    ops.soft_cap(x, 30);
    return x;
  };
  expect_close(run(cap), expected, 2e-5);
  logits[0] = NAN;
  EXPECT_TRUE(std::isnan(read_all(*ops_, cap(*ops_))[0]));
}

TEST_P(OperationTest, RotationTurnsOnlyItsPairs) {
  constexpr int kHead = 64;
  const Values frequencies = random_values(9, 6);
  const std::vector<RowPlace> places{{0, 0}, {0, 7}, {.sequence = 1, .slot = 5, .position = 300}, {1, 262143}};
  const Values x = random_values(places.size() * 2 * kHead, 7);
  for (const int distance : {1, 9, 32}) {
    std::vector<double> expected(x.begin(), x.end());
    for (size_t head = 0; head < x.size() / kHead; ++head) {
      const int position = places[head / 2].position;
      for (size_t i = 0; i < frequencies.size(); ++i) {
        const double angle = static_cast<float>(position) * frequencies[i];
        const size_t first = head * kHead + (distance == 1 ? 2 * i : i);
        expected[first] = x[first] * std::cos(angle) - x[first + distance] * std::sin(angle);
        expected[first + distance] = x[first + distance] * std::cos(angle) + x[first] * std::sin(angle);
      }
    }
    const auto rotate = [&](Backend& ops) {
      Tensor turned = ops.write(x, 2 * kHead);
      ops.rotate(turned, ops.rotation(ops.write(frequencies, 9), places), {kHead, distance});
      return turned;
    };
    expect_close(run(rotate), expected, 1e-6);
  }
}

TEST_P(OperationTest, ViewsShareTheirValues) {
  const Tensor x = ops_->write(Values{1, 2, 3, 4, 5, 6, 7, 8}, 8);
  const Tensor halves = x.with_columns(4);
  ops_->add(halves.slice_columns(0, 2), halves.slice_columns(2, 2));
  ops_->scale(halves.slice_rows(1, 1), 10);
  EXPECT_EQ(read_all(*ops_, x), (Values{4, 6, 3, 4, 120, 140, 70, 80}));
  EXPECT_EQ(read_all(*ops_, ops_->select_rows(x.with_columns(2), std::vector{3, 0})), (Values{70, 80, 4, 6}));
  EXPECT_THROW(halves.slice_columns(0, 2).with_columns(4), Error);
  EXPECT_THROW(halves.slice_rows(1, 2), Error);
}

TEST_P(OperationTest, EmbeddingLooksUpScaledRows) {
  const auto table = ops_->load_table(WeightData::from_floats({1, 2, 3, 4, 5, 6}, 3, 2));
  EXPECT_EQ(read_all(*ops_, ops_->embed(*table, std::vector{2, 0}, 2)), (Values{10, 12, 2, 4}));
  EXPECT_THROW(ops_->embed(*table, std::vector{3}, 1), Error);
  EXPECT_THROW(ops_->embed(*table, std::vector{-1}, 1), Error);
}

TEST_P(OperationTest, WrongShapesNameTheOperation) {
  EXPECT_THAT([&] { ops_->add(ops_->write(Values(6), 3), ops_->write(Values(6), 2)); },
              testing::ThrowsMessage<Error>("add: a tensor has shape [3, 2], expected [2, 3]"));
}

TEST(Half, EveryValueSurvivesAndMidpointsRoundToEven) {
  EXPECT_EQ(half_to_float(0x3C00), 1);
  EXPECT_EQ(half_to_float(0x0001), 0x1p-24F);
  EXPECT_EQ(half_to_float(0xFBFF), -kLargestHalf);
  EXPECT_EQ(float_to_half(65520), 0x7C00);
  EXPECT_TRUE(std::isnan(half_to_float(float_to_half(NAN))));
  for (uint16_t bits = 0; bits < 0x7BFF; ++bits) {
    ASSERT_EQ(float_to_half(-half_to_float(bits)), bits | 0x8000);
    ASSERT_EQ(float_to_half((half_to_float(bits) + half_to_float(bits + 1)) / 2), bits + bits % 2);
  }
}

}  // namespace
}  // namespace weir

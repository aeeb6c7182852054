#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "compute/operations/operation_suite.h"

namespace weir {
namespace {

struct DeltaNetCase {
  RecurrentLayout layout;
  bool tiled;
  int rows;

  size_t channels = layout.channels();
  size_t heads = layout.value_heads;
  size_t key_size = layout.key_size;
  size_t value_size = layout.value_size;
  Values mixed = random_values(rows * channels, 25);
  Values gates = random_values(rows * heads * value_size, 26);
  Values decays = random_values(rows * heads, 27, 2);
  Values strengths = random_values(rows * heads, 28);
  Values taps = random_values(layout.taps * channels, 29, 0.5F);
  Values rates = Values(heads, -0.2F);
  Values biases = random_values(heads, 30);
  Values norm = random_values(value_size, 31);

  Tensor step(Backend& ops, int first, const RecurrentRun& run) const {
    const auto rows_of = [&](const Values& values) {
      return ops.write(values, static_cast<int>(values.size()) / rows).slice_rows(first, run.rows);
    };
    return ops.delta_net({rows_of(mixed), rows_of(gates), rows_of(decays), rows_of(strengths)},
                         {ops.write(taps, layout.channels()),
                          ops.write(rates, layout.value_heads),
                          ops.write(biases, layout.value_heads),
                          {ops.write(norm, layout.value_size), 1e-6F},
                          tiled},
                         {layout, 0, {&run, 1}});
  }

  // Each step runs twice, which shows that it leaves its first state alone.
  Tensor run_in_chunks(Backend& ops, int chunk) const {
    auto before = ops.allocate(layout.bytes());
    auto after = ops.allocate(layout.bytes());
    ops.clear(*before);
    Tensor output = ops.write(Values(gates.size()), layout.value_heads * layout.value_size);
    for (int first = 0; first < rows; first += chunk) {
      const RecurrentRun run{std::min(chunk, rows - first), before.get(), after.get()};
      if (first == chunk) step(ops, first, run);
      ops.add(output.slice_rows(first, run.rows), step(ops, first, run));
      std::swap(before, after);
    }
    return output;
  }

  std::vector<double> convolved(int row, size_t channel, size_t count) const {
    std::vector<double> output(count);
    for (size_t i = 0; i < count; ++i) {
      for (int tap = std::max(0, layout.taps - 1 - row); tap < layout.taps; ++tap)
        output[i] += taps[tap * channels + channel + i] * mixed[(row + tap + 1 - layout.taps) * channels + channel + i];
      output[i] = activate_exactly(Activation::silu, output[i]);
    }
    return output;
  }

  static std::vector<double> normalised(std::vector<double> x, double divisor) {
    const double length = std::sqrt(std::inner_product(x.begin(), x.end(), x.begin(), 0.0) / divisor + 1e-6);
    for (double& value : x) value /= length;
    return x;
  }

  std::vector<double> run_exactly() const {
    std::vector<double> output(gates.size());
    for (size_t head = 0; head < heads; ++head) {
      const size_t key_head = tiled ? head % layout.key_heads : head / (heads / layout.key_heads);
      std::vector<std::vector<double>> columns(value_size, std::vector<double>(key_size));
      for (int row = 0; row < rows; ++row) {
        const auto query = normalised(convolved(row, key_head * key_size, key_size), 1);
        const auto key = normalised(convolved(row, (layout.key_heads + key_head) * key_size, key_size), 1);
        auto value = convolved(row, 2 * key_size * layout.key_heads + head * value_size, value_size);
        const size_t index = row * heads + head;
        const double decay = std::exp(rates[head] * std::log1p(std::exp(decays[index] + biases[head])));
        for (size_t i = 0; i < value_size; ++i) {
          std::vector<double>& state = columns[i];
          for (double& entry : state) entry *= decay;
          const double change = activate_exactly(Activation::sigmoid, strengths[index]) *
                                (value[i] - std::inner_product(key.begin(), key.end(), state.begin(), 0.0));
          for (size_t j = 0; j < key_size; ++j) state[j] += key[j] * change;
          value[i] = std::inner_product(query.begin(), query.end(), state.begin(), 0.0) / std::sqrt(key_size);
        }
        value = normalised(value, static_cast<double>(value_size));
        for (size_t i = 0, at = index * value_size; i < value_size; ++i, ++at)
          output[at] = value[i] * norm[i] * activate_exactly(Activation::silu, gates[at]);
      }
    }
    return output;
  }
};

TEST_P(OperationTest, DeltaNetMatchesItsFormulaInAnyChunks) {
  for (const DeltaNetCase& test :
       {DeltaNetCase{{2, 4, 32, 64, 4}, false, 35}, DeltaNetCase{{2, 6, 128, 128, 4}, true, 5},
        DeltaNetCase{{1, 1, 64, 32, 1}, false, 3}, DeltaNetCase{{1, 1, 32, 128, 4}, false, 35}}) {
    const Values together = run([&](Backend& ops) { return test.run_in_chunks(ops, test.rows); });
    expect_close(together, test.run_exactly(), 1e-4);
    for (const int chunk : {1, 2}) EXPECT_EQ(read_all(*ops_, test.run_in_chunks(*ops_, chunk)), together);
  }
}

TEST_P(OperationTest, DeltaNetForksHoldTheStateOfShorterRuns) {
  const DeltaNetCase test{{1, 1, 32, 64, 4}, false, 9};
  const auto state = [&] { return ops_->allocate(test.layout.bytes()); };
  const auto before = state();
  const auto after = state();
  const std::shared_ptr<Buffer> forks[]{state(), state()};
  ops_->clear(*before);
  const RecurrentRun run{9, before.get(), after.get(), {{2, forks[0].get()}, {5, forks[1].get()}}};
  const Tensor whole = test.step(*ops_, 0, run);
  for (const RecurrentFork& fork : run.forks) {
    EXPECT_EQ(read_all(*ops_, test.step(*ops_, fork.rows, {9 - fork.rows, fork.state, after.get()})),
              read_all(*ops_, whole.slice_rows(fork.rows, 9 - fork.rows)));
  }
}

TEST_P(OperationTest, DeltaNetRefusesStateThatDoesNotFit) {
  const DeltaNetCase test{{1, 1, 32, 32, 4}, false, 1};
  const auto whole = ops_->allocate(test.layout.bytes());
  const auto other = ops_->allocate(test.layout.bytes());
  const auto small = ops_->allocate(test.layout.bytes() - 4);
  for (const RecurrentRun& run :
       {RecurrentRun{1, nullptr, whole.get()}, RecurrentRun{1, whole.get(), whole.get()},
        RecurrentRun{1, whole.get(), small.get()}, RecurrentRun{1, whole.get(), other.get(), {{1, whole.get()}}}})
    EXPECT_THROW(test.step(*ops_, 0, run), Error);
}

}  // namespace
}  // namespace weir

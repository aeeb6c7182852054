// Whatever route the tokens take, their logits equal those of one cold, solitary step on one thread.
#include <algorithm>
#include <random>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "models/runner.h"

namespace weir {
namespace {

class EqualLogits : public ::testing::TestWithParam<std::tuple<const char*, WeightType>> {
 protected:
  // The checkpoint as a quantised file would hold it, so that it can also run without repacking.
  static Checkpoint stored_as(Checkpoint checkpoint, WeightType type) {
    if (!is_quantised(type)) return checkpoint;
    for (auto& [name, data] : checkpoint.tensors) {
      if (data.rows == 1 || data.columns % 32 != 0) continue;
      const size_t matrix_bytes = data.rows * row_bytes(type, data.columns);
      const auto bytes = std::make_shared<std::vector<std::byte>>(matrix_bytes * data.matrices.size());
      quantise(type, data.to_floats(), bytes->data());
      for (size_t index = 0; index < data.matrices.size(); ++index)
        data.matrices[index] = bytes->data() + index * matrix_bytes;
      data.type = type;
      data.owner = bytes;
      data.mapped = false;
    }
    return checkpoint;
  }

  std::span<const int32_t> part(int first, int count) const { return tokens.subspan(first, count); }
  Rows cold_rows(int first, int count) const { return {cold.begin() + first, cold.begin() + first + count}; }

  const Golden& source = golden(std::get<0>(GetParam()));
  const Checkpoint checkpoint = stored_as(source.checkpoint, std::get<1>(GetParam()));
  const std::span<const int32_t> tokens = source.tokens;
  Runner runner{checkpoint};
  const Rows cold = runner.score(tokens);
};

TEST_P(EqualLogits, AnyChunkSizeThreadCountAndPacking) {
  for (const int chunk : {1, 7, 32, 129})
    EXPECT_TRUE(identical(runner.score(tokens, chunk), cold)) << "chunk " << chunk;
  for (const int threads : {2, 5}) {
    // The last two steps are single tokens, where threads divide the work differently.
    Runner other(checkpoint, {.repack = threads == 2}, threads);
    Sequence sequence;
    EXPECT_TRUE(identical(other.append(sequence, part(0, 288), 150), cold_rows(0, 288))) << threads << " threads";
    EXPECT_TRUE(identical(other.append(sequence, part(288, 2), 1), cold_rows(288, 2))) << threads << " threads";
  }
}

TEST_P(EqualLogits, AnyNeighboursAndWantedRows) {
  std::mt19937 random(2);
  // Each sequence reads the tokens from its own start, so that mixing up their state shows.
  const int starts[]{0, 200, 230};
  const Rows alone[]{cold, runner.score(tokens.subspan(starts[1])), runner.score(tokens.subspan(starts[2]))};
  Sequence sequences[3];
  for (int turn = 0; std::cmp_less(sequences[0].length(), tokens.size()); ++turn) {
    std::vector<Extension> extensions;
    Rows all_rows;
    for (int slot = 0; slot < 3; ++slot) {
      const int index = (slot + turn) % 3;
      const int length = sequences[index].length();
      const int most = random() % 3 == 0 ? 1 : static_cast<int>(random() % (index == 0 ? 70 : 16));
      const int count = std::min(most, static_cast<int>(alone[index].size()) - length);
      if (count > 0) extensions.push_back({&sequences[index], part(starts[index] + length, count)});
      all_rows.insert(all_rows.end(), alone[index].begin() + length, alone[index].begin() + length + count);
    }
    Step step = runner.pool.reserve(extensions);
    Batch batch = step.batch();
    // In turn: no rows, a few, most and all.
    for (int row = 0; std::cmp_less(row, all_rows.size()); ++row)
      if (std::cmp_less(random() % 9, turn % 4 * (turn % 4))) batch.wanted.push_back(row);
    ASSERT_TRUE(identical(runner.logits(batch), rows_at(all_rows, batch.wanted))) << "turn " << turn;
    step.commit();
  }
}

TEST_P(EqualLogits, DroppedStepsFailuresAndForksLeaveNoTrace) {
  Sequence sequence;
  for (const int count : {5, 27, 45, 1, 60}) {
    const int length = sequence.length();
    const Extension detour{&sequence, part(200, 50), 1};
    runner.logits(runner.pool.reserve({&detour, 1}).batch());
    const std::vector<int32_t> unknown{3, runner.model->facts().vocabulary};
    EXPECT_THROW(runner.step({{&sequence, unknown, 1}}), Error);

    Sequence snapshot = sequence;
    Sequence stray = sequence;
    EXPECT_TRUE(identical(runner.append(sequence, part(length, count)), cold_rows(length, count))) << length;
    runner.append(stray, part(150, 40));
    EXPECT_TRUE(identical(runner.append(snapshot, part(length, 3)), cold_rows(length, 3))) << length;
  }

  // Two forks in one batch, and only the second continues the text.
  Sequence fork = sequence;
  const int length = sequence.length();
  EXPECT_TRUE(identical(runner.step({{&fork, part(0, 9)}, {&sequence, part(length, 2), 2}}), cold_rows(length, 2)));
}

INSTANTIATE_TEST_SUITE_P(Variants, EqualLogits,
                         ::testing::Combine(::testing::ValuesIn(kVariants),
                                            ::testing::Values(WeightType::bf16, WeightType::q4_0)),
                         [](const auto& info) {
                           return fmt::format("{}_{}", std::get<0>(info.param), describe(std::get<1>(info.param)).name);
                         });

}  // namespace
}  // namespace weir

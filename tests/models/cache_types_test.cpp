#include "models/runner.h"

namespace weir {
namespace {

using enum CacheType;

TEST(CacheChoice, WindowsMayHaveATypeOfTheirOwn) {
  const Runner runner(golden("gemma_e").checkpoint, {.cache = {{q8_0, turbo3}, turbo4}});
  const std::vector<PageGroup>& groups = runner.model->state_spec().page_groups();
  ASSERT_EQ(groups.size(), 2U);
  EXPECT_EQ(groups[0].page_bytes, 2 * (CacheLayout{1, 256, {turbo4, turbo4}}.page_bytes()));
  EXPECT_EQ(groups[1].page_bytes, 2 * (CacheLayout{1, 512, {q8_0, turbo3}}.page_bytes()));
  EXPECT_EQ(runner.model->state_spec().bytes_per_token(), 2U * (544 + 200));
}

TEST(CacheChoice, EightBitsStayCloseToTransformers) {
  for (const char* const variant : {"gemma_e", "gemma_dense", "qwen_dense"}) {
    const Golden& expected = golden(variant);
    const Rows found = Runner(expected.checkpoint, {.cache = {{q8_0, q8_0}}}).score(expected.tokens);
    EXPECT_LT(deviation(rows_at(found, expected.positions), expected.log_probabilities).mean, 0.02) << variant;
  }
}

// A fork overwrites nothing of its source, though their slots of a page share words.
TEST(CacheChoice, QuantisedLogitsDoNotDependOnTheRoute) {
  for (const char* const variant : {"gemma_e", "qwen_dense"}) {
    const Golden& source = golden(variant);
    const std::span<const int32_t> tokens = std::span(source.tokens).first(140);
    const ModelOptions options{.cache = {{turbo3, turbo3}, q4_0}};
    const Rows cold = Runner(source.checkpoint, options).score(tokens);

    Runner runner(source.checkpoint, options, 3);
    Sequence sequence;
    for (const int count : {5, 40, 1, 94}) {
      const int length = sequence.length();
      Sequence fork = sequence;
      runner.append(fork, tokens.last(9));
      const Extension dropped{&sequence, tokens.last(7), 1};
      runner.logits(runner.pool.reserve({&dropped, 1}).batch());
      EXPECT_TRUE(identical(runner.append(sequence, tokens.subspan(length, count), 50),
                            Rows(cold.begin() + length, cold.begin() + length + count)))
          << variant << " after " << length;
    }
  }
}

}  // namespace
}  // namespace weir

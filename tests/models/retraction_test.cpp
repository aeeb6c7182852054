// After a retraction, a sequence holds the very bytes that it would hold had it never seen the wrong tokens.
#include "base/error.h"
#include "models/runner.h"

namespace weir {
namespace {

class Retraction : public ::testing::TestWithParam<const char*> {
 protected:
  std::vector<std::vector<std::byte>> bytes_of(const Sequence& sequence) const {
    std::vector<std::vector<std::byte>> parts;
    for (const Buffer* buffer : sequence.buffers())
      runner.backend->export_state(*buffer, parts.emplace_back(buffer->bytes()));
    return parts;
  }

  const Golden& source = golden(GetParam());
  const std::span<const int32_t> tokens = source.tokens;
  Runner runner{source.checkpoint, {.draft_head = source.head ? &*source.head : nullptr}};
};

TEST_P(Retraction, LeavesNoTrace) {
  constexpr int kRows = 5;
  Sequence plain;
  runner.step({{&plain, tokens.first(22)}});
  Sequence drafted = plain;
  // The wrong tokens cross the end of a page twice, and the window moves meanwhile.
  for (const int kept : {1, 5, 2, 1, 4, 3}) {
    const auto right = tokens.subspan(plain.length(), kept);
    const Rows expected = runner.append(plain, right, 1);
    std::vector<int32_t> guessed(right.begin(), right.end());
    guessed.resize(kRows, 7);

    Sequence other;
    const Extension extensions[]{{.sequence = &other, .tokens = tokens.first(2), .drafted = true},
                                 {.sequence = &drafted, .tokens = guessed, .wanted = kRows, .drafted = true}};
    Step step = runner.pool.reserve(extensions);
    Rows found = runner.logits(step.batch());
    runner.pool.retract(step, 1, kept);
    step.commit();
    found.resize(kept);
    EXPECT_TRUE(identical(found, expected));
    ASSERT_EQ(drafted.length(), plain.length());
    ASSERT_TRUE(bytes_of(drafted) == bytes_of(plain)) << "at length " << plain.length();
    EXPECT_EQ(other.length(), 2);
  }
}

INSTANTIATE_TEST_SUITE_P(Variants, Retraction, ::testing::ValuesIn(kVariants), [](auto& info) { return info.param; });
INSTANTIATE_TEST_SUITE_P(Heads, Retraction, ::testing::Values("qwen_head", "qwen4_head"),
                         [](auto& info) { return info.param; });

TEST(RetractionMisuse, IsRefused) {
  Runner runner(golden("qwen_no_attention").checkpoint);
  const std::vector<int32_t> tokens{1, 2, 3};
  Sequence first;
  Sequence second;
  std::vector<Extension> extensions{{&first, tokens}, {.sequence = &second, .tokens = tokens, .drafted = true}};
  Step step = runner.pool.reserve(extensions);
  EXPECT_THROW(runner.pool.retract(step, 0, 1), Error);
  EXPECT_THROW(runner.pool.retract(step, 1, 0), Error);
  EXPECT_THROW(runner.pool.retract(step, 1, 4), Error);
  EXPECT_THROW(step.set_draft(step.batch().drafted[0], tokens), Error);
  extensions[1].forks = {2};
  EXPECT_THROW(runner.pool.reserve(extensions), Error);
}

}  // namespace
}  // namespace weir

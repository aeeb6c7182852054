#include "media/images/fitting.h"

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include "base/error.h"

namespace weir {
namespace {

// The expected sizes are those of transformers' processors.

TEST(Fitting, GemmaFillsItsBudget) {
  EXPECT_EQ(fill_budget({1024, 768}, 48, 280, 3413), (ImageSize{912, 672}));
  EXPECT_EQ(fill_budget({10, 10}, 48, 70, 3413), (ImageSize{384, 384}));
  EXPECT_EQ(fill_budget({3, 5000}, 48, 70, 3413), (ImageSize{48, 3360}));
}

TEST(Fitting, QwenRoundsHalvesToEvenAndScalesIntoItsBudget) {
  EXPECT_EQ(round_to_cells({1024, 768}, 32, {64, 16384}), (ImageSize{1024, 768}));
  EXPECT_EQ(round_to_cells({336, 368}, 32, {64, 16384}), (ImageSize{320, 384}));
  EXPECT_EQ(round_to_cells({100, 30}, 32, {64, 16384}), (ImageSize{480, 160}));
  EXPECT_EQ(round_to_cells({16320, 12240}, 32, {64, 16384}), (ImageSize{4704, 3520}));
  EXPECT_THROW(round_to_cells({1, 201}, 32, {64, 16384}), RequestError);
}

TEST(Fitting, AnySizeGivesGemmaWholeCellsWithinItsBudgetAndItsTable) {
  EXPECT_TRUE(rc::check([] {
    const auto side = [] { return 1 + (*rc::gen::inRange(0, kLongestImageSide) >> *rc::gen::inRange(0, 16)); };
    const int budget = *rc::gen::inRange(1, 2000);
    const int longest = *rc::gen::inRange(1, 400);
    const ImageSize fitted = fill_budget({side(), side()}, 48, budget, longest);
    for (const int length : {fitted.width, fitted.height})
      RC_ASSERT(length % 48 == 0 && length >= 48 && length <= 48 * longest);
    RC_ASSERT(fitted.pixels() <= int64_t{48} * 48 * budget);
  }));
}

}  // namespace
}  // namespace weir

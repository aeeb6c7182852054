#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <algorithm>

#include "media/media.h"
#include "media/sound/mel.h"
#include "media/sound/splitting.h"

namespace weir {
namespace {

constexpr size_t kSecond = kSampleRate;

TEST(Splitting, LosesNoSampleAndLeavesNoPieceEmptyOrTooLong) {
  const std::vector<float> all(35 * kSecond, 0.5F);
  EXPECT_TRUE(rc::check([&] {
    const size_t longest = 10 * kSecond;
    const size_t size = std::max<size_t>(1, *rc::gen::inRange(0, 4) * longest + *rc::gen::inRange(0, 3000));
    const float* next = all.data();
    for (const std::span<const float> piece : split_sound(std::span(all).first(size), longest)) {
      RC_ASSERT(piece.data() == next && !piece.empty() && piece.size() <= longest);
      next += piece.size();
    }
    RC_ASSERT(next == all.data() + size);
  }));
}

TEST(Splitting, CutsInAPause) {
  std::vector<float> speech(40 * kSecond, 0.5F);
  std::fill_n(speech.begin() + 27 * kSecond, kSecond / 2, 0.0F);
  const auto pieces = split_sound(speech, 30 * kSecond);
  ASSERT_EQ(pieces.size(), 2);
  EXPECT_GE(pieces[0].size(), 27 * kSecond);
  EXPECT_LE(pieces[0].size(), 27 * kSecond + kSecond / 2);
}

TEST(Mel, EverySoundHasAFrame) {
  for (const auto& [samples, frames] : {std::pair{1, 1}, {160, 1}, {320, 1}, {321, 2}, {480000, 2999}}) {
    EXPECT_EQ(count_mel_frames(samples), frames);
    EXPECT_EQ(std::ssize(log_mel_bands(std::vector<float>(samples))), frames * kMelBands);
  }
}

}  // namespace
}  // namespace weir

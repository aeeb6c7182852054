#include "text/detokenizer.h"

#include <gtest/gtest.h>

#include <random>

#include "base/utf8.h"

namespace weir {
namespace {

std::string replacements(int count) {
  std::string text;
  while (count-- > 0) text += "\uFFFD";
  return text;
}

TEST(Detokenizer, EmitsACharacterOnceAndWhole) {
  Detokenizer stream;
  EXPECT_EQ(stream.push("a\xF0"), "a");
  EXPECT_EQ(stream.push("\x9F"), "");
  EXPECT_EQ(stream.push("\xA6"), "");
  EXPECT_EQ(stream.push("\x86"), "🦆");
  EXPECT_EQ(stream.finish(), "");
}

TEST(Detokenizer, HoldsOnlyWhatCanStillBecomeACharacter) {
  Detokenizer stream;
  EXPECT_EQ(stream.push("\xC0"), replacements(1));
  EXPECT_EQ(stream.push("\xED\xA0"), replacements(2));
  EXPECT_EQ(stream.push("\xF4\x90"), replacements(2));
  EXPECT_EQ(stream.push("\xE2\x82"), "");
  EXPECT_EQ(stream.finish(), replacements(1));
  EXPECT_EQ(stream.push("a"), "a");
}

// The counts are those of Python's bytes.decode(errors="replace").
TEST(Detokenizer, ReplacesEachMaximalInvalidPart) {
  EXPECT_EQ(replace_invalid_utf8("a\xF1\x80\x80\xE1\x80\xC2z\x80\xBF"), "a" + replacements(3) + "z" + replacements(2));
  EXPECT_EQ(replace_invalid_utf8("\xC0\xAF\xE0\x80\xBF\xF0\x81\x82"), replacements(8));
  EXPECT_EQ(replace_invalid_utf8("\xED\xA0\x80\xF4\x91\x92\x93\xFF"), replacements(8));
}

TEST(Detokenizer, AnyCuttingGivesTheSameValidText) {
  const std::string alphabet = "a\x80\x8F\x90\x9F\xA0\xBF\xC0\xC2\xE0\xE2\xED\xF0\xF4\xF5";
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    Detokenizer stream;
    std::string bytes;
    std::string text;
    for (int piece = 0; piece < 6; ++piece) {
      std::string token(random() % 4, ' ');
      for (char& byte : token) byte = alphabet[random() % alphabet.size()];
      const std::string delta = stream.push(token);
      ASSERT_TRUE(is_valid_utf8(delta));
      bytes += token;
      text += delta;
    }
    ASSERT_EQ(text + stream.finish(), replace_invalid_utf8(bytes));
  }
}

}  // namespace
}  // namespace weir

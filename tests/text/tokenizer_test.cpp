#include "text/tokenizer.h"

#include <gmock/gmock.h>

#include <algorithm>

#include "base/error.h"
#include "text/golden_tokenizers.h"
#include "text/load_tokenizer.h"

namespace weir {
namespace {

using Tokens = std::vector<Token>;

class EveryFamily : public testing::TestWithParam<std::string> {
 protected:
  bool has_added(const Tokens& tokens) const {
    return std::any_of(tokens.begin(), tokens.end(), [&](Token token) { return is_added(tokenizer.kind(token)); });
  }

  void expect_goldens(const Tokenizer& loaded) const {
    const nlohmann::json cases = golden_json(GetParam(), "cases.json");
    ASSERT_GT(cases.size(), 100);
    for (const auto& golden : cases) {
      const std::string text = golden["text"];
      const Tokens tokens = golden["tokens"];
      EXPECT_EQ(loaded.encode(text), tokens) << text;
      EXPECT_EQ(loaded.decode(tokens), golden.value("decoded", text));
    }
  }

  Tokenizer tokenizer = load_tokenizer(golden_folder(GetParam()));
};

INSTANTIATE_TEST_SUITE_P(Tokenizer, EveryFamily, testing::Values("gemma", "qwen", "smollm"),
                         [](const auto& test) { return test.param; });

TEST_P(EveryFamily, JsonEqualsTheReference) { expect_goldens(tokenizer); }

TEST_P(EveryFamily, GgufEqualsTheReference) { expect_goldens(load_tokenizer(golden_gguf(GetParam()))); }

TEST_P(EveryFamily, CallersTextHoldsNoAddedToken) {
  // Merges could reach "river" as well.
  for (const std::string text : {"<think>", "river", "<|endoftext|><turn|>"}) {
    ASSERT_TRUE(has_added(tokenizer.encode(text)));
    const std::vector<ByteSpan> spans{{0, text.size()}};
    const Tokens tokens = tokenizer.encode(text, spans);
    EXPECT_FALSE(has_added(tokens)) << text;
    EXPECT_EQ(tokenizer.decode(tokens), text);
  }
}

TEST_P(EveryFamily, AddedTokenMustLieWhollyOutsideTheSpans) {
  const std::string text = "a<think>b";
  for (size_t begin = 0; begin <= text.size(); ++begin) {
    for (size_t end = begin; end <= text.size(); ++end) {
      const bool overlaps = begin < end && begin < 8 && end > 1;
      EXPECT_EQ(has_added(tokenizer.encode(text, std::vector<ByteSpan>{{begin, end}})), !overlaps) << begin << end;
    }
  }
}

TEST_P(EveryFamily, SpanEdgesDoNotChangeMerges) {
  const std::string text = "<think>user\n\n  the weire\xCC\x81   12\n</think>";
  const Tokens whole = tokenizer.encode(text);
  for (size_t begin = 7; begin <= text.size() - 8; ++begin) {
    for (size_t end = begin; end <= text.size() - 8; ++end) {
      ASSERT_EQ(tokenizer.encode(text, std::vector<ByteSpan>{{begin, end}}), whole);
    }
  }
}

// A quadratic step would take hours on these, and a backtracking stack would overflow.
TEST_P(EveryFamily, LongRunsSurvive) {
  for (const std::string unit : {" ", " \n", "a", "\xCC\x81\xCC\xA3"}) {
    std::string text;
    while (text.size() < 100'000) text += unit;
    text += "!";
    EXPECT_EQ(tokenizer.decode(tokenizer.encode(text)).size(), text.size());
  }
}

TEST_P(EveryFamily, BadInputIsRefused) {
  EXPECT_THROW(tokenizer.encode("a\xFF"), RequestError);
  EXPECT_THROW(tokenizer.encode("abc", std::vector<ByteSpan>{{1, 4}}), Error);
  EXPECT_THROW(tokenizer.encode("abc", std::vector<ByteSpan>{{1, 2}, {0, 1}}), Error);
}

TEST_P(EveryFamily, PaddingHasNoBytes) {
  const Tokenizer padded = load_tokenizer(golden_gguf(GetParam()));
  for (const Token token : {-1, padded.size() - 1, padded.size(), padded.size() + 1000}) {
    EXPECT_EQ(padded.kind(token), TokenKind::unused);
    EXPECT_EQ(padded.bytes(token), "");
  }
}

TEST_P(EveryFamily, AddedTokensAreFoundByTheirWholeSpelling) {
  EXPECT_EQ(tokenizer.kind(tokenizer.find_added("<think>").value_or(-1)), TokenKind::user_defined);
  EXPECT_EQ(tokenizer.kind(tokenizer.find_added(tokenizer.eos_text()).value_or(-1)), TokenKind::control);
  for (const char* spelling : {"", "<think", " <think>", "<think> "}) EXPECT_FALSE(tokenizer.find_added(spelling));
}

TEST(BosRule, GemmaStartsWithExactlyOne) {
  Checkpoint checkpoint = golden_gguf("gemma");
  checkpoint.metadata.set("tokenizer.ggml.add_bos_token", false);
  const Tokenizer tokenizer = load_tokenizer(checkpoint);
  const Tokens expected = tokenizer.encode("<bos>Rain<bos>");
  ASSERT_EQ(expected.front(), 2);
  for (const char* text : {"Rain<bos>", "<bos>Rain<bos>", "<bos><bos>Rain<bos>"}) {
    EXPECT_EQ(tokenizer.encode_prompt(text), expected);
  }
  EXPECT_EQ(tokenizer.encode_prompt(""), Tokens{2});
  EXPECT_NE(tokenizer.encode("Rain").front(), 2);
}

TEST(BosRule, OtherFamiliesGetNone) {
  for (const char* family : {"qwen", "smollm"}) {
    const Tokenizer tokenizer = load_tokenizer(golden_folder(family));
    EXPECT_EQ(tokenizer.encode_prompt("Rain"), tokenizer.encode("Rain"));
  }
}

}  // namespace
}  // namespace weir

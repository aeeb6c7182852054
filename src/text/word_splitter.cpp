// The patterns say \p{White_Space} where the originals say \s, because PCRE2's \s also takes U+180E and that of
// `tokenizers` does not. They repeat only single characters, which needs no backtracking stack, and every match but a
// run's last takes nearly all that it looked at, so splitting is linear.
#include "text/word_splitter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <cstdint>
#include <limits>
#include <new>

#include "base/error.h"

namespace weir {
namespace {

constexpr std::string_view kQwenWord = R"((?i:'s|'t|'re|'ve|'m|'ll|'d))"
                                       R"(|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+)"
                                       R"(|\p{N})"
                                       R"(| ?[^\p{White_Space}\p{L}\p{M}\p{N}]+[\r\n]*)"
                                       R"(|\p{White_Space}*[\r\n]+)"
                                       R"(|\p{White_Space}+(?!\P{White_Space}))"
                                       R"(|\p{White_Space}+)";

// GPT-2's pattern, after digits have been cut out one by one: a digit ends the text that the lookahead sees.
constexpr std::string_view kSmolLmWord = R"('s|'t|'re|'ve|'m|'ll|'d)"
                                         R"(| ?\p{L}+)"
                                         R"(|\p{N})"
                                         R"(| ?[^\p{White_Space}\p{L}\p{N}]+)"
                                         R"(|\p{White_Space}+(?![^\p{White_Space}\p{N}]))"
                                         R"(|\p{White_Space}+)";

}  // namespace

WordSplitter::WordSplitter(TokenizerFamily family) {
  const std::string_view pattern = family == TokenizerFamily::qwen ? kQwenWord : kSmolLmWord;
  int error = 0;
  PCRE2_SIZE offset = 0;
  pattern_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(),
                               PCRE2_UTF | PCRE2_UCP | PCRE2_ANCHORED, &error, &offset, nullptr),
                 pcre2_code_free);
  if (!pattern_) throw Error("PCRE2 cannot compile the tokenizer's pattern (error {}); weir needs 10.40", error);
  // Where the system forbids this, pcre2_match interprets the pattern.
  pcre2_jit_compile(pattern_.get(), PCRE2_JIT_COMPLETE);
}

void WordSplitter::split(std::string_view text, const std::function<void(std::string_view)>& on_word) const {
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                  pcre2_match_data_free);
  const std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  if (!match || !context) throw std::bad_alloc();
  pcre2_set_match_limit(context.get(), std::numeric_limits<uint32_t>::max());

  for (size_t begin = 0; begin < text.size();) {
    // Without NO_UTF_CHECK every match would validate the whole rest of the text.
    const int result = pcre2_match(pattern_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), begin,
                                   PCRE2_NO_UTF_CHECK, match.get(), context.get());
    if (result < 0) throw Error("cannot split text at byte {} (PCRE2 error {})", begin, result);
    const size_t end = pcre2_get_ovector_pointer(match.get())[1];
    on_word(text.substr(begin, end - begin));
    begin = end;
  }
}

}  // namespace weir

#include "text/passages/unigram.h"

#include <utf8proc.h>

#include <algorithm>

#include "base/cancellation.h"
#include "base/utf8.h"
#include "text/spelling.h"

namespace weir {
namespace {

// Below the lowest score.
constexpr double kUnknownPenalty = 10;

// Unicode's white space, and the mark for it.
bool parts_words(char32_t code) {
  const utf8proc_category_t category = utf8proc_category(static_cast<int>(code));
  return (code >= '\t' && code <= '\r') || code == 0x85 || code == U'\u2581' ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

}  // namespace

void Unigram::add(std::string_view spelling, double score, Token token) {
  pieces_[std::string(spelling)] = {token, score};
  longest_ = std::max(longest_, spelling.size());
  lowest_score_ = std::min(lowest_score_, score);
}

std::vector<Token> Unigram::encode(std::string_view text) const {
  const std::string mapped = map_.apply(text) + ' ';
  std::vector<Token> tokens;
  for (size_t start = 0, end = 0; end < mapped.size();) {
    const Character next = character_at(mapped, end);
    if (parts_words(next.code)) {
      if (end > start) encode_word(std::string(kGemmaSpace).append(mapped, start, end - start), tokens);
      start = end + next.size;
    }
    end += next.size;
  }
  return tokens;
}

void Unigram::encode_word(std::string_view word, std::vector<Token>& tokens) const {
  // The best way to cut the bytes before each place, by its last piece.
  struct Path {
    double score = 0;
    Token token = 0;
    uint32_t size = 0;
  };
  std::vector<Path> best(word.size() + 1);
  std::string piece;
  for (size_t start = 0; start < word.size(); start += character_at(word, start).size) {
    throw_if_cancelled();
    const auto offer = [&](const Piece& last) {
      const double score = best[start].score + last.score;
      if (Path& path = best[start + piece.size()]; path.size == 0 || score > path.score)
        path = {score, last.token, static_cast<uint32_t>(piece.size())};
    };
    piece.clear();
    do {
      const bool is_first = piece.empty();
      piece += word.substr(start + piece.size(), character_at(word, start + piece.size()).size);
      if (const auto found = pieces_.find(piece); found != pieces_.end()) {
        offer(found->second);
      } else if (is_first) {
        offer({unknown_, lowest_score_ - kUnknownPenalty});
      }
    } while (piece.size() < longest_ && start + piece.size() < word.size());
  }
  const auto before = std::ssize(tokens);
  for (size_t end = word.size(); end > 0; end -= best[end].size) {
    const bool repeats_unknown =
        std::ssize(tokens) > before && tokens.back() == unknown_ && best[end].token == unknown_;
    if (!repeats_unknown) tokens.push_back(best[end].token);
  }
  std::reverse(tokens.begin() + before, tokens.end());
}

}  // namespace weir

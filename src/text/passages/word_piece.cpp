#include "text/passages/word_piece.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/utf8.h"

namespace weir {
namespace {

// A longer word is unknown.
constexpr size_t kMostWordCharacters = 100;
constexpr int kDottedCapitalI = 0x130;

bool is_chinese(int code) {
  constexpr std::pair<int, int> kRanges[]{{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},  {0x20000, 0x2A6DF},
                                          {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F}};
  return std::ranges::any_of(kRanges, [&](const auto& range) { return code >= range.first && code <= range.second; });
}

bool is_separator(int code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return code == '\t' || code == '\n' || code == '\r' ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool is_dropped(int code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return code == 0xFFFD || category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
         category == UTF8PROC_CATEGORY_CO;
}

// ASCII's symbols count too.
bool is_punctuation(int code) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_PC && category <= (code < 0x80 ? UTF8PROC_CATEGORY_SO : UTF8PROC_CATEGORY_PO);
}

}  // namespace

void WordPiece::add(std::string_view spelling, bool starts_word, Token token) {
  pieces_[starts_word ? 1 : 0].emplace(spelling, token);
}

std::vector<Token> WordPiece::encode(std::string_view text) const {
  std::vector<Token> tokens;
  std::string word;
  const auto append = [&](int code, bool stands_alone) {
    if (stands_alone) encode_word(word, tokens);
    word += to_utf8(options_.lowers_case ? utf8proc_tolower(code) : code);
    if (options_.lowers_case && code == kDottedCapitalI) word += "\u0307";
    if (stands_alone) encode_word(word, tokens);
  };
  while (!text.empty()) {
    const Character next = character_at(text);
    text.remove_prefix(next.size);
    const auto code = static_cast<int>(next.code);
    if (is_separator(code)) encode_word(word, tokens);
    if (is_separator(code) || is_dropped(code)) continue;
    std::array<utf8proc_int32_t, 4> parts{code};  // no canonical decomposition is longer
    const auto count = options_.strips_accents && code >= 0x80
                           ? utf8proc_decompose_char(code, parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr)
                           : 1;
    for (const int part : std::span(parts).first(count)) {
      if (options_.strips_accents && utf8proc_category(part) == UTF8PROC_CATEGORY_MN) continue;
      append(part, is_punctuation(part) || (options_.splits_chinese && is_chinese(code)));
    }
  }
  encode_word(word, tokens);
  return tokens;
}

void WordPiece::encode_word(std::string& word, std::vector<Token>& tokens) const {
  const size_t before = tokens.size();
  bool is_known = count_characters(word) <= kMostWordCharacters;
  for (size_t done = 0; is_known && done < word.size();) {
    const auto& pieces = pieces_[done == 0 ? 1 : 0];
    std::string piece = word.substr(done);
    while (!piece.empty() && !pieces.contains(piece)) piece.pop_back();
    is_known = !piece.empty();
    if (is_known) tokens.push_back(pieces.at(piece));
    done += piece.size();
  }
  if (!is_known) {
    tokens.resize(before);
    tokens.push_back(unknown_);
  }
  word.clear();
}

}  // namespace weir

// XLM-RoBERTa's tokenizer: each word becomes the pieces whose scores have the highest sum.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "text/passages/character_map.h"
#include "text/token.h"

namespace weir {

class Unigram {
 public:
  // A longer piece would make the search slow.
  static constexpr size_t kLongestPiece = 256;

  Unigram(CharacterMap map, Token unknown) : map_(std::move(map)), unknown_(unknown) {}

  void add(std::string_view spelling, double score, Token token);
  // `text` is valid UTF-8.
  std::vector<Token> encode(std::string_view text) const;

 private:
  struct Piece {
    Token token;
    double score;
  };

  void encode_word(std::string_view word, std::vector<Token>& tokens) const;

  CharacterMap map_;
  Token unknown_;
  boost::unordered_flat_map<std::string, Piece> pieces_;
  size_t longest_ = 0;
  double lowest_score_ = 0;
};

}  // namespace weir

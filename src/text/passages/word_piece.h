// BERT's tokenizer: text is cleaned and cut at spaces and punctuation, and each word into its longest known pieces.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "text/token.h"

namespace weir {

struct WordPieceOptions {
  bool lowers_case = true;
  bool strips_accents = true;
  bool splits_chinese = true;
};

class WordPiece {
 public:
  WordPiece(const WordPieceOptions& options, Token unknown) : options_(options), unknown_(unknown) {}

  // A piece either starts a word or continues one.
  void add(std::string_view spelling, bool starts_word, Token token);
  // `text` is valid UTF-8.
  std::vector<Token> encode(std::string_view text) const;

 private:
  // Empties it.
  void encode_word(std::string& word, std::vector<Token>& tokens) const;

  WordPieceOptions options_;
  Token unknown_;
  boost::unordered_flat_map<std::string, Token> pieces_[2];  // those that continue, and those that start
};

}  // namespace weir

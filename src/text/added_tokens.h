#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "text/token.h"

namespace weir {

// Finds added tokens in text by their spelling.
class AddedTokens {
 public:
  struct Match {
    size_t begin = 0;
    size_t end = 0;
    Token token = 0;
  };

  // Of equal spellings, the first stays.
  void add(std::string_view spelling, Token token);

  // The longest of the matches that begin first, at or after `from`.
  std::optional<Match> search(std::string_view text, size_t from) const;

 private:
  struct Node {
    std::vector<std::pair<char, size_t>> children;
    std::optional<Token> token;
  };

  // 0, which is the root, for none.
  size_t child(size_t node, char byte) const;

  std::vector<Node> trie_{1};
};

}  // namespace weir

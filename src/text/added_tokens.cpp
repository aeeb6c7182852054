#include "text/added_tokens.h"

namespace weir {

size_t AddedTokens::child(size_t node, char byte) const {
  for (const auto& [label, index] : trie_[node].children) {
    if (label == byte) return index;
  }
  return 0;
}

void AddedTokens::add(std::string_view spelling, Token token) {
  size_t node = 0;
  for (const char byte : spelling) {
    if (child(node, byte) == 0) {
      trie_[node].children.emplace_back(byte, trie_.size());
      trie_.emplace_back();
    }
    node = child(node, byte);
  }
  if (!trie_[node].token) trie_[node].token = token;
}

std::optional<AddedTokens::Match> AddedTokens::search(std::string_view text, size_t from) const {
  for (size_t begin = from; begin < text.size(); ++begin) {
    std::optional<Match> longest;
    size_t node = 0;
    for (size_t next = begin; next < text.size(); ++next) {
      node = child(node, text[next]);
      if (node == 0) break;
      if (const auto token = trie_[node].token) longest = Match{.begin = begin, .end = next + 1, .token = *token};
    }
    if (longest) return longest;
  }
  return std::nullopt;
}

}  // namespace weir

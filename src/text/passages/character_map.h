// SentencePiece's table of replacements, applied as `tokenizers` applies it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

class CharacterMap {
 public:
  // `bytes` are the size of a double-array trie in 4 bytes, that trie, and strings that each end in a zero. Without
  // any, it changes nothing. Throws a LoadError that starts with `source`.
  CharacterMap(std::string_view bytes, const std::string& source);

  // Both are valid UTF-8.
  std::string apply(std::string_view text) const;

 private:
  // What replaces the shortest start of `text` that the table has.
  std::optional<std::string_view> find(std::string_view text) const;

  std::vector<uint32_t> units_;
  std::string replacements_;
};

}  // namespace weir

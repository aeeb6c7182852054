// A tokenizer's data, whichever file it came from.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "formats/metadata.h"
#include "text/token.h"
#include "text/tokenizer.h"

namespace weir {

// What `tokenizers` cuts text by in its Digits and ByteLevel stages.
inline constexpr const char* kDigitPattern = R"(\p{N})";
inline constexpr const char* kGpt2Pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

struct Vocabulary {
  std::string source;  // the path that errors start with
  TokenizerFamily family = TokenizerFamily::gemma;
  StringList spellings;                    // by id, as the file writes them: "▁the" or "Ġthe"
  std::vector<TokenKind> kinds;            // by id; Tokenizer tells the byte tokens by their spelling
  StringList merges;                       // the left part, then the right part, of each merge in the order of rank
  bool nfc = false;                        // whether text is normalised first
  std::vector<std::string> word_patterns;  // see WordSplitter
  bool adds_bos = false;                   // Gemma's does in any case
  std::string bos_text;
  std::string eos_text;
  std::vector<Token> stop_tokens;  // besides the family's own

  // From the form "left right".
  void add_merge(std::string_view pair);
  // SentencePiece joins any two tokens that make up a third, those with the highest score first.
  void add_merges_by_score(const std::vector<float>& scores);
};

struct TokenizerFile;

// These throw LoadError.
Vocabulary read_gguf_vocabulary(const Metadata& metadata);
Vocabulary read_json_vocabulary(TokenizerFile file);
Vocabulary read_json_vocabulary(const std::filesystem::path& folder);

}  // namespace weir

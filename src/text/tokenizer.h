// Text to tokens and back, equal to Hugging Face's `tokenizers`. A Tokenizer never changes, and any number of threads
// may use it at once. Get one from text/load_tokenizer.h.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/metadata.h"
#include "text/added_tokens.h"
#include "text/token.h"
#include "text/word_splitter.h"

namespace weir {

class BytePairEncoder;
struct Vocabulary;

enum class TokenizerFamily { gemma, qwen, smollm };

// The bytes [begin, end) of a text.
struct ByteSpan {
  size_t begin = 0;
  size_t end = 0;
};

class Tokenizer {
 public:
  // Throws LoadError if the vocabulary is inconsistent.
  explicit Tokenizer(Vocabulary vocabulary);
  Tokenizer(Tokenizer&&) noexcept;
  Tokenizer& operator=(Tokenizer&&) noexcept;
  ~Tokenizer();

  // Adds no BOS. `caller_spans` are in ascending order and do not overlap. An added token is recognised only where it
  // shares no byte with them; apart from that they have no effect. Throws RequestError if `text` is not UTF-8.
  std::vector<Token> encode(std::string_view text, std::span<const ByteSpan> caller_spans = {}) const;

  // encode() for the start of a sequence, and the only home of the BOS rule: a Gemma sequence starts with exactly one
  // <bos>, however many the text starts with. The other families get none added.
  std::vector<Token> encode_prompt(std::string_view text, std::span<const ByteSpan> caller_spans = {}) const;

  // encode(), in which only control tokens are ordinary text.
  std::vector<Token> encode_without_control(std::string_view text) const;

  // The bytes of all the tokens, added ones included, with invalid UTF-8 replaced by U+FFFD.
  std::string decode(std::span<const Token> tokens) const;

  // What a token stands for, which may be part of a character; an added token's is its spelling. Models pad their
  // vocabularies, so any id outside [0, size()) is an unused token with no bytes.
  std::string_view bytes(Token token) const;
  TokenKind kind(Token token) const;

  // The added token of this spelling.
  std::optional<Token> find_added(std::string_view spelling) const;

  int size() const { return static_cast<int>(kinds_.size()); }
  TokenizerFamily family() const { return family_; }

  // The tokens that end a reply, in ascending order.
  std::span<const Token> stop_tokens() const { return stop_tokens_; }
  bool is_stop(Token token) const;

  // A template's `bos_token` and `eos_token`; empty where there is none.
  std::string_view bos_text() const { return bos_text_; }
  std::string_view eos_text() const { return eos_text_; }

 private:
  void index_token(Token token, std::string_view spelling);

  TokenizerFamily family_;
  std::unique_ptr<const BytePairEncoder> encoder_;  // its header needs Boost
  bool nfc_;
  WordSplitter splitter_;
  AddedTokens added_;
  std::vector<TokenKind> kinds_;
  StringList bytes_;
  std::vector<Token> stop_tokens_;
  std::optional<Token> required_bos_;
  std::string bos_text_;
  std::string eos_text_;
};

}  // namespace weir

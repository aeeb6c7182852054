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

#include "text/token.h"

namespace weir {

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

  // The bytes of all the tokens, added ones included, with invalid UTF-8 replaced by U+FFFD.
  std::string decode(std::span<const Token> tokens) const;

  // What a token stands for, which may be part of a character; an added token's is its spelling. Models pad their
  // vocabularies, so any id outside [0, size()) is an unused token with no bytes.
  std::string_view bytes(Token token) const;
  TokenKind kind(Token token) const;

  // The added token of this spelling.
  std::optional<Token> find_added(std::string_view spelling) const;

  int size() const;
  TokenizerFamily family() const;

  // The tokens that end a reply, in ascending order.
  std::span<const Token> stop_tokens() const;
  bool is_stop(Token token) const;

  // A template's `bos_token` and `eos_token`; empty where there is none.
  std::string_view bos_text() const;
  std::string_view eos_text() const;

 private:
  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace weir

#include "text/tokenizer.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"
#include "text/byte_pair_encoder.h"
#include "text/normalization.h"
#include "text/spelling.h"
#include "text/vocabulary.h"

namespace weir {
namespace {

// Symbols are counted in an int, and normalisation can triple a text.
constexpr size_t kLongestText = size_t{1} << 29;

// The search for added tokens may look this far ahead from every byte of a text.
constexpr size_t kLongestAddedToken = 1024;

constexpr std::string_view kGemmaBos = "<bos>";

// A checkpoint often lists only one of these.
std::vector<std::string_view> family_stop_spellings(TokenizerFamily family) {
  if (family == TokenizerFamily::gemma) return {"<eos>", "<turn|>", "<|tool_response>"};
  return {"<|im_end|>", "<|endoftext|>"};
}

void check_added_token(const std::string& source, size_t token, std::string_view spelling) {
  if (spelling.size() > kLongestAddedToken) {
    throw LoadError("{}: added token {} has {} bytes; the limit is {}", source, token, spelling.size(),
                    kLongestAddedToken);
  }
  // A match must not end inside a character.
  if (!is_valid_utf8(spelling)) throw LoadError("{}: added token {} is not UTF-8", source, token);
}

}  // namespace

Tokenizer::Tokenizer(Vocabulary vocabulary)
    : family_(vocabulary.family),
      encoder_(std::make_unique<BytePairEncoder>(vocabulary)),
      nfc_(vocabulary.nfc),
      splitter_(vocabulary.word_patterns, vocabulary.source),
      kinds_(std::move(vocabulary.kinds)),
      bos_text_(std::move(vocabulary.bos_text)),
      eos_text_(std::move(vocabulary.eos_text)) {
  if (kinds_.empty()) throw LoadError("{}: the tokenizer has no tokens", vocabulary.source);
  for (size_t token = 0; token < kinds_.size(); ++token) {
    if (is_added(kinds_[token])) check_added_token(vocabulary.source, token, vocabulary.spellings[token]);
    index_token(static_cast<Token>(token), vocabulary.spellings[token]);
  }

  if (family_ == TokenizerFamily::gemma) bos_text_ = kGemmaBos;
  if (family_ == TokenizerFamily::gemma || vocabulary.adds_bos) {
    required_bos_ = find_added(bos_text_);
    if (!required_bos_) throw LoadError("{}: has no added token {} to start with", vocabulary.source, quote(bos_text_));
  }

  stop_tokens_ = std::move(vocabulary.stop_tokens);
  std::erase_if(stop_tokens_, [](Token token) { return token < 0; });  // configurations write -1 for none
  std::vector<std::string_view> stop_spellings = family_stop_spellings(family_);
  stop_spellings.emplace_back(eos_text_);
  for (const std::string_view spelling : stop_spellings) {
    if (const auto token = find_added(spelling)) stop_tokens_.push_back(*token);
  }
  std::sort(stop_tokens_.begin(), stop_tokens_.end());
  stop_tokens_.erase(std::unique(stop_tokens_.begin(), stop_tokens_.end()), stop_tokens_.end());
}

Tokenizer::Tokenizer(Tokenizer&&) noexcept = default;
Tokenizer& Tokenizer::operator=(Tokenizer&&) noexcept = default;
Tokenizer::~Tokenizer() = default;

void Tokenizer::index_token(Token token, std::string_view spelling) {
  if (kinds_[token] == TokenKind::unused) {
    bytes_.push_back({});
  } else if (is_added(kinds_[token])) {
    added_.add(spelling, token);
    bytes_.push_back(family_ == TokenizerFamily::gemma ? gemma_bytes(spelling) : std::string(spelling));
  } else if (family_ != TokenizerFamily::gemma) {
    bytes_.push_back(byte_level_bytes(spelling));
  } else if (const auto byte = parse_byte_token(spelling)) {
    kinds_[token] = TokenKind::byte;
    bytes_.push_back(std::string(1, static_cast<char>(*byte)));
  } else {
    bytes_.push_back(gemma_bytes(spelling));
  }
}

std::optional<Token> Tokenizer::find_added(std::string_view spelling) const {
  const auto match = added_.search(spelling, 0);
  if (!match || match->end - match->begin != spelling.size()) return std::nullopt;
  return match->token;
}

std::vector<Token> Tokenizer::encode(std::string_view text, std::span<const ByteSpan> caller_spans) const {
  if (text.size() > kLongestText)
    throw RequestError("the text has {} bytes; the limit is {}", text.size(), kLongestText);
  if (!is_valid_utf8(text)) throw RequestError("the text is not valid UTF-8");

  std::vector<Token> tokens;
  BytePairEncoder::Scratch scratch;
  const auto encode_word = [&](std::string_view word) { encoder_->encode(word, scratch, tokens); };
  const auto encode_ordinary = [&](std::string_view ordinary) {
    splitter_.split(nfc_ ? std::string_view(to_nfc(ordinary)) : ordinary, encode_word);
  };
  // Ordinary text runs from one added token to the next, across the edges of spans.
  size_t encoded = 0;
  const auto encode_added_within = [&](size_t begin, size_t end) {
    while (const auto match = added_.search(text.substr(0, end), begin)) {
      encode_ordinary(text.substr(encoded, match->begin - encoded));
      tokens.push_back(match->token);
      begin = encoded = match->end;
    }
  };

  size_t searched = 0;
  for (const ByteSpan& span : caller_spans) {
    if (span.begin < searched || span.end < span.begin || span.end > text.size()) {
      throw Error("encode: span [{}, {}) is out of order in a text of {} bytes", span.begin, span.end, text.size());
    }
    if (span.begin == span.end) continue;
    encode_added_within(searched, span.begin);
    searched = span.end;
  }
  encode_added_within(searched, text.size());
  encode_ordinary(text.substr(encoded));
  return tokens;
}

std::vector<Token> Tokenizer::encode_prompt(std::string_view text, std::span<const ByteSpan> caller_spans) const {
  std::vector<Token> tokens = encode(text, caller_spans);
  if (const auto bos = required_bos_) {
    const auto rest = std::find_if(tokens.begin(), tokens.end(), [&](Token token) { return token != *bos; });
    tokens.insert(tokens.erase(tokens.begin(), rest), *bos);
  }
  return tokens;
}

std::vector<Token> Tokenizer::encode_without_control(std::string_view text) const {
  std::vector<ByteSpan> spans;
  for (auto match = added_.search(text, 0); match; match = added_.search(text, match->end))
    if (kind(match->token) == TokenKind::control) spans.push_back({match->begin, match->end});
  return encode(text, spans);
}

std::string Tokenizer::decode(std::span<const Token> tokens) const {
  std::string text;
  for (const Token token : tokens) text += bytes(token);
  return replace_invalid_utf8(text);
}

std::string_view Tokenizer::bytes(Token token) const {
  return token >= 0 && token < size() ? bytes_[token] : std::string_view();
}

TokenKind Tokenizer::kind(Token token) const {
  return token >= 0 && token < size() ? kinds_[token] : TokenKind::unused;
}

bool Tokenizer::is_stop(Token token) const {
  return std::binary_search(stop_tokens_.begin(), stop_tokens_.end(), token);
}

}  // namespace weir

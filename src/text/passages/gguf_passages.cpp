// The tokenizers of embedding models, as GGUF's keys describe them.
#include <memory>

#include "base/error.h"
#include "base/utf8.h"
#include "text/passages/passage_tokenizer.h"
#include "text/passages/unigram.h"
#include "text/passages/word_piece.h"
#include "text/spelling.h"
#include "text/vocabulary.h"

namespace weir {
namespace {

class GgufTokens {
 public:
  explicit GgufTokens(const Metadata& metadata)
      : metadata_(metadata),
        spellings_(metadata.strings("tokenizer.ggml.tokens")),
        types_(metadata.list<int>("tokenizer.ggml.token_type")) {
    if (types_.size() != spellings_.size())
      throw LoadError("{}: there are {} types for {} tokens", metadata.source(), types_.size(), spellings_.size());
  }

  bool flag(std::string_view name, bool fallback) const {
    return metadata_.get(fmt::format("tokenizer.ggml.{}", name), fallback);
  }

  // By the first of these names that the file has.
  Token special(std::initializer_list<std::string_view> names) const {
    for (const std::string_view name : names) {
      const auto token = metadata_.find<int>(fmt::format("tokenizer.ggml.{}_token_id", name));
      if (token && *token >= 0 && *token < std::ssize(types_)) return *token;
    }
    throw LoadError("{}: tokenizer.ggml.{}_token_id names no token", metadata_.source(), *names.begin());
  }

  // Calls `take(spelling, token)` for those that a text can hold: the normal and the user-defined.
  template <typename Take>
  void for_each_ordinary(const Take& take) const {
    for (Token token = 0; token < std::ssize(types_); ++token)
      if (types_[token] == 1 || types_[token] == 4) take(spellings_[token], token);
  }

 private:
  const Metadata& metadata_;
  const StringList& spellings_;
  std::vector<int> types_;
};

PassageTokenizer gguf_word_piece(const GgufTokens& tokens) {
  const bool lowers_case = tokens.flag("normalizer.lowercase", true);
  const auto pieces = std::make_shared<WordPiece>(
      WordPieceOptions{lowers_case, tokens.flag("normalizer.strip_accents", lowers_case)}, tokens.special({"unknown"}));
  tokens.for_each_ordinary([&](std::string_view spelling, Token token) {
    const bool starts_word = spelling.starts_with(kGemmaSpace);
    pieces->add(spelling.substr(starts_word ? kGemmaSpace.size() : 0), starts_word, token);
  });
  // GGUF spells "seperator" like this.
  return {[pieces](std::string_view text) { return pieces->encode(text); },
          {{tokens.special({"cls", "bos"})}, {tokens.special({"seperator", "eos"})}, {}, true}};
}

PassageTokenizer gguf_unigram(const GgufTokens& tokens, const Metadata& metadata) {
  if (!tokens.flag("add_space_prefix", true))
    throw LoadError("{}: tokenizer.ggml.add_space_prefix = false is not supported", metadata.source());
  const std::vector<int> table = metadata.list<int>("tokenizer.ggml.precompiled_charsmap");
  const auto unigram = std::make_shared<Unigram>(
      CharacterMap(std::string(table.begin(), table.end()), metadata.source()), tokens.special({"unknown"}));
  const std::vector<float> scores = metadata.list<float>("tokenizer.ggml.scores");
  tokens.for_each_ordinary([&](std::string_view spelling, Token token) {
    if (token >= std::ssize(scores) || spelling.size() > Unigram::kLongestPiece)
      throw LoadError("{}: token {} has no score, or over {} bytes", metadata.source(), token, Unigram::kLongestPiece);
    unigram->add(spelling, scores[token], token);
  });
  const Token end = tokens.special({"eos"});
  return {[unigram](std::string_view text) { return unigram->encode(text); },
          {{tokens.special({"bos"})}, {end}, {end}}};
}

}  // namespace

PassageTokenizer read_gguf_passage_tokenizer(Metadata metadata) {
  const GgufTokens tokens(metadata);
  const auto model = metadata.get<std::string>("tokenizer.ggml.model");
  if (model == "bert") return gguf_word_piece(tokens);
  if (model == "t5") return gguf_unigram(tokens, metadata);
  if (model == "gpt2") throw LoadError("{}: tokenizer model {} is not supported here", metadata.source(), quote(model));

  PassageFrame frame{.start = {tokens.special({"bos"})}};
  if (tokens.flag("add_eos_token", true)) frame.end = {tokens.special({"eos"})};
  metadata.erase("tokenizer.ggml.add_eos_token");
  const auto gemma = std::make_shared<Tokenizer>(read_gguf_vocabulary(metadata));
  return {[gemma](std::string_view text) { return gemma->encode_without_control(text); }, std::move(frame)};
}

}  // namespace weir

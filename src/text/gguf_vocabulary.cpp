#include <algorithm>
#include <array>
#include <string_view>

#include "base/error.h"
#include "base/utf8.h"
#include "text/vocabulary.h"

namespace weir {
namespace {

// Converters have marked some of these as normal tokens, which no text would then produce.
constexpr auto kGemmaMarkers = std::to_array<std::string_view>(
    {"<pad>", "<eos>", "<bos>", "<unk>", "<mask>", "<|tool>", "<tool|>", "<|tool_call>", "<tool_call|>",
     "<|tool_response>", "<tool_response|>", "<|\"|>", "<|think|>", "<|channel>", "<channel|>", "<|turn>", "<turn|>"});

TokenizerFamily gguf_family(const Metadata& metadata) {
  const auto model = metadata.find<std::string>("tokenizer.ggml.model");
  if (!model) throw LoadError("{}: has no tokenizer; name a folder that has one with --tokenizer", metadata.source());
  if (*model == "gemma4") return TokenizerFamily::gemma;
  if (*model != "gpt2") throw LoadError("{}: tokenizer model {} is not supported", metadata.source(), quote(*model));

  if (metadata.get<bool>("tokenizer.ggml.add_space_prefix", false)) {
    throw LoadError("{}: tokenizer.ggml.add_space_prefix is not supported", metadata.source());
  }
  const auto splitter = metadata.get<std::string>("tokenizer.ggml.pre");
  if (splitter == "qwen35") return TokenizerFamily::qwen;
  if (splitter == "smollm") return TokenizerFamily::smollm;
  throw LoadError("{}: pre-tokenizer {} is not supported", metadata.source(), quote(splitter));
}

TokenKind gguf_kind(const Metadata& metadata, int type) {
  switch (type) {
    case 1: return TokenKind::normal;
    case 2:  // the unknown token
    case 3: return TokenKind::control;
    case 4: return TokenKind::user_defined;
    case 5: return TokenKind::unused;
    case 6: return TokenKind::byte;
    default: throw LoadError("{}: token type {} is not supported", metadata.source(), type);
  }
}

std::string named_spelling(const Metadata& metadata, const StringList& spellings, std::string_view key) {
  const auto token = metadata.find<int64_t>(key);
  if (!token) return {};
  if (*token < 0 || static_cast<size_t>(*token) >= spellings.size()) {
    throw LoadError("{}: {} is {}, but there are {} tokens", metadata.source(), key, *token, spellings.size());
  }
  return std::string(spellings[*token]);
}

}  // namespace

Vocabulary read_gguf_vocabulary(const Metadata& metadata) {
  Vocabulary vocabulary{.source = metadata.source(), .family = gguf_family(metadata)};
  vocabulary.spellings = metadata.strings("tokenizer.ggml.tokens");
  vocabulary.bos_text = named_spelling(metadata, vocabulary.spellings, "tokenizer.ggml.bos_token_id");
  vocabulary.eos_text = named_spelling(metadata, vocabulary.spellings, "tokenizer.ggml.eos_token_id");

  const std::vector<int> types = metadata.list<int>("tokenizer.ggml.token_type");
  if (types.size() != vocabulary.spellings.size()) {
    throw LoadError("{}: tokenizer.ggml.token_type has {} entries for {} tokens", metadata.source(), types.size(),
                    vocabulary.spellings.size());
  }
  for (size_t token = 0; token < types.size(); ++token) {
    const TokenKind kind = gguf_kind(metadata, types[token]);
    const std::string_view spelling = vocabulary.spellings[token];
    const bool is_marker = vocabulary.family == TokenizerFamily::gemma && spelling.starts_with('<') &&
                           std::find(kGemmaMarkers.begin(), kGemmaMarkers.end(), spelling) != kGemmaMarkers.end();
    vocabulary.kinds.push_back(is_marker && !is_added(kind) ? TokenKind::control : kind);
  }

  const StringList& merges = metadata.strings("tokenizer.ggml.merges");
  for (size_t rank = 0; rank < merges.size(); ++rank) {
    vocabulary.add_merge(merges[rank]);
  }
  return vocabulary;
}

}  // namespace weir

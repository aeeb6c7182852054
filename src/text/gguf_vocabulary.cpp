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

constexpr const char* kQwen2Pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
                                      R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr const char* kQwen35Pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N})"
                                       R"(| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

// llama.cpp's converter names a pattern after the first model that it saw with the same tokens.
constexpr auto kQwen2PatternNames =
    std::to_array<std::string_view>({"qwen2", "deepseek-r1-qwen", "domyn-edge", "f2llmv2", "kormo", "megrez"});

// Settings that change the tokens of a text, and that no model of our families has.
void refuse_other_stages(const Metadata& metadata) {
  for (const char* name : {"add_eos_token", "add_space_prefix", "dna_auto_tags", "normalizer.lowercase",
                           "normalizer.strip_accents", "remove_extra_whitespaces"}) {
    if (metadata.get<bool>(fmt::format("tokenizer.ggml.{}", name), false)) {
      throw LoadError("{}: tokenizer.ggml.{} is not supported; name a folder with the base model's tokenizer with {}",
                      metadata.source(), name, option::kTokenizer);
    }
  }
  if (metadata.get<std::string>("tokenizer.ggml.metaspace.prepend_scheme", "never") != "never") {
    throw LoadError("{}: tokenizer.ggml.metaspace.prepend_scheme is not supported", metadata.source());
  }
  if (metadata.contains("tokenizer.ggml.precompiled_charsmap")) {
    throw LoadError("{}: tokenizer.ggml.precompiled_charsmap is not supported", metadata.source());
  }
}

// A vocabulary without its tokens.
Vocabulary gguf_pipeline(const Metadata& metadata) {
  const auto model = metadata.find<std::string>("tokenizer.ggml.model");
  if (!model)
    throw LoadError("{}: has no tokenizer; name a folder that has one with {}", metadata.source(), option::kTokenizer);
  const auto splitter = metadata.get<std::string>("tokenizer.ggml.pre", "");
  // Ollama calls Gemma's tokenizer by the name of SentencePiece's.
  const auto architecture = metadata.get<std::string>("general.architecture", "");
  const bool is_gemma = *model == "gemma4" || (*model == "llama" && architecture.starts_with("gemma"));
  if (!is_gemma && *model != "gpt2")
    throw LoadError("{}: tokenizer model {} is not supported", metadata.source(), quote(*model));
  refuse_other_stages(metadata);

  Vocabulary vocabulary{.source = metadata.source(), .family = TokenizerFamily::qwen};
  if (is_gemma || splitter == "gemma4") {
    vocabulary.family = TokenizerFamily::gemma;
  } else if (splitter == "qwen35") {
    vocabulary.word_patterns = {kQwen35Pattern};
  } else if (std::find(kQwen2PatternNames.begin(), kQwen2PatternNames.end(), splitter) != kQwen2PatternNames.end()) {
    vocabulary.word_patterns = {kQwen2Pattern};
  } else if (splitter == "smollm") {
    vocabulary.family = TokenizerFamily::smollm;
    vocabulary.word_patterns = {kDigitPattern, kGpt2Pattern};
  } else {
    throw LoadError("{}: pre-tokenizer {} is not supported", metadata.source(), quote(splitter));
  }
  // Older files do not say that Qwen normalises.
  vocabulary.nfc = metadata.get<bool>("tokenizer.ggml.normalizer.nfc", vocabulary.family == TokenizerFamily::qwen);
  vocabulary.adds_bos = metadata.get<bool>("tokenizer.ggml.add_bos_token", false);
  return vocabulary;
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
  Vocabulary vocabulary = gguf_pipeline(metadata);
  vocabulary.spellings = metadata.strings("tokenizer.ggml.tokens");
  vocabulary.bos_text = named_spelling(metadata, vocabulary.spellings, "tokenizer.ggml.bos_token_id");
  vocabulary.eos_text = named_spelling(metadata, vocabulary.spellings, "tokenizer.ggml.eos_token_id");

  const std::vector<int> types = metadata.list<int>("tokenizer.ggml.token_type");
  if (types.size() != vocabulary.spellings.size()) {
    throw LoadError("{}: tokenizer.ggml.token_type has {} entries for {} tokens", metadata.source(), types.size(),
                    vocabulary.spellings.size());
  }
  for (size_t token = 0; token < types.size(); ++token) {
    const std::string_view spelling = vocabulary.spellings[token];
    // Ollama pads a vocabulary with user-defined tokens.
    const bool is_padding = types[token] == 4 && spelling.starts_with("[PAD") && spelling != "[PAD]";
    const TokenKind kind = is_padding ? TokenKind::unused : gguf_kind(metadata, types[token]);
    const bool is_marker = vocabulary.family == TokenizerFamily::gemma && spelling.starts_with('<') &&
                           std::find(kGemmaMarkers.begin(), kGemmaMarkers.end(), spelling) != kGemmaMarkers.end();
    vocabulary.kinds.push_back(is_marker && !is_added(kind) ? TokenKind::control : kind);
  }

  if (!metadata.contains("tokenizer.ggml.merges") && metadata.get<std::string>("tokenizer.ggml.model") == "llama") {
    vocabulary.add_merges_by_score(metadata.list<float>("tokenizer.ggml.scores"));
    return vocabulary;
  }
  const StringList& merges = metadata.strings("tokenizer.ggml.merges");
  for (size_t rank = 0; rank < merges.size(); ++rank) {
    vocabulary.add_merge(merges[rank]);
  }
  return vocabulary;
}

}  // namespace weir

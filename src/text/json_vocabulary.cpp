// Reads tokenizer.json. Every stage that it describes is compared with the forms that weir runs.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"
#include "formats/model_files.h"
#include "text/tokenizer_file.h"
#include "text/vocabulary.h"

namespace weir {
namespace {

using nlohmann::json;

// A stage lists the forms that it may take, and a form only the fields that matter. word_patterns() checks the
// pre-tokenizer of a byte-level vocabulary.
const json& stage_forms(bool is_gemma) {
  static const json gemma = json::parse(R"json({
    "normalizer": [{"type": "Replace", "pattern": {"String": " "}, "content": "▁"}],
    "pre_tokenizer": [null, {"type": "Split", "pattern": {"String": " "}, "invert": false}],
    "decoder": [null, {"type": "Sequence", "decoders": [
      {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}, {"type": "ByteFallback"}, {"type": "Fuse"}]}]
  })json");
  static const json byte_level = json::parse(R"json({
    "normalizer": [null, {"type": "NFC"}, {"type": "Sequence", "normalizers": [{"type": "NFC"}]}],
    "decoder": [null, {"type": "ByteLevel"}]
  })json");
  return is_gemma ? gemma : byte_level;
}

bool is_switched_off(const json& value) {
  return value.is_string() ? value.get_ref<const std::string&>().empty()
                           : value.is_null() || value == false || value == 0;
}

// Gemma's may add <bos>, which the BOS rule overrules. Anything else that adds a token would be lost.
bool is_harmless_post_processor(const json& processor, TokenizerFamily family) {
  const json& type = field_of(processor, "type");
  if (processor.is_null() || type == "ByteLevel") return true;
  if (type != "TemplateProcessing" && type != "Sequence") return false;
  for (const json& inner : field_of(processor, "processors")) {
    if (!is_harmless_post_processor(inner, family)) return false;
  }
  for (const json& piece : field_of(processor, "single")) {
    const json& added = field_of(field_of(piece, "SpecialToken"), "id");
    if (!added.is_null() && !(family == TokenizerFamily::gemma && added == "<bos>")) return false;
  }
  return true;
}

// Any number of stages that cut text, and then ByteLevel.
std::vector<std::string> word_patterns(const std::string& source, const json& pre_tokenizer) {
  const json stages = field_of(pre_tokenizer, "type") == "Sequence" ? field_of(pre_tokenizer, "pretokenizers")
                                                                    : json::array({pre_tokenizer});
  if (!stages.is_array() || stages.empty() ||
      !has_form(stages.back(), {{"type", "ByteLevel"}, {"add_prefix_space", false}})) {
    refuse_setting(source, "pre_tokenizer", pre_tokenizer);
  }
  std::vector<std::string> patterns;
  for (size_t index = 0; index + 1 < stages.size(); ++index) {
    const json& stage = stages[index];
    const json& pattern = field_of(field_of(stage, "pattern"), "Regex");
    if (pattern.is_string() && has_form(stage, {{"type", "Split"}, {"behavior", "Isolated"}, {"invert", false}})) {
      patterns.push_back(pattern.get<std::string>());
    } else if (has_form(stage, {{"type", "Digits"}, {"individual_digits", true}})) {
      patterns.emplace_back(kDigitPattern);
    } else {
      refuse_setting(source, "pre_tokenizer", stage);
    }
  }
  if (field_of(stages.back(), "use_regex") != false) patterns.emplace_back(kGpt2Pattern);
  return patterns;
}

// A vocabulary without its tokens.
Vocabulary json_pipeline(const std::string& source, const json& root) {
  const json& model = field_of(root, "model");
  if (field_of(model, "type") != "BPE") refuse_setting(source, "model type", field_of(model, "type"));
  for (const char* option : {"dropout", "continuing_subword_prefix", "end_of_word_suffix", "ignore_merges"}) {
    if (!is_switched_off(field_of(model, option))) refuse_setting(source, option, field_of(model, option));
  }

  const TokenizerFamily family = field_of(model, "byte_fallback") == true ? TokenizerFamily::gemma
                                 : field_of(root, "normalizer").is_null() ? TokenizerFamily::smollm
                                                                          : TokenizerFamily::qwen;
  for (const auto& stage : stage_forms(family == TokenizerFamily::gemma).items()) {
    const json& given = field_of(root, stage.key());
    const auto fits = [&](const json& form) { return has_form(given, form); };
    if (std::none_of(stage.value().begin(), stage.value().end(), fits)) refuse_setting(source, stage.key(), given);
  }
  if (!is_harmless_post_processor(field_of(root, "post_processor"), family)) {
    refuse_setting(source, "post_processor", field_of(root, "post_processor"));
  }
  // Byte fallback leaves nothing unknown.
  if (family != TokenizerFamily::gemma && !field_of(model, "unk_token").is_null()) {
    refuse_setting(source, "unk_token", field_of(model, "unk_token"));
  }
  Vocabulary vocabulary{.source = source, .family = family, .nfc = family == TokenizerFamily::qwen};
  if (family != TokenizerFamily::gemma)
    vocabulary.word_patterns = word_patterns(source, field_of(root, "pre_tokenizer"));
  return vocabulary;
}

// The tokens by id, as views into the parsed files.
class TokenTable {
 public:
  void set(const std::string& source, Token token, std::string_view spelling, TokenKind kind) {
    if (static_cast<size_t>(token) >= kinds_.size()) {
      spellings_.resize(token + 1);
      kinds_.resize(token + 1, TokenKind::unused);
    }
    if (kinds_[token] != TokenKind::unused && spellings_[token] != spelling) {
      throw LoadError("{}: token {} is both {} and {}", source, token, quote(spellings_[token]), quote(spelling));
    }
    spellings_[token] = spelling;
    kinds_[token] = kind;
  }

  void set_added(const std::string& source, const json& id, const json& entry) {
    const json& content = field_of(entry, "content");
    if (!id.is_number_unsigned() || id.get<uint64_t>() >= kMostTokens || !content.is_string()) {
      refuse_setting(source, "added token", entry);
    }
    const auto& spelling = content.get_ref<const std::string&>();
    for (const char* option : {"single_word", "lstrip", "rstrip", "normalized"}) {
      if (!is_switched_off(field_of(entry, option))) {
        throw LoadError("{}: option {} of added token {} is not supported", source, option, quote(spelling));
      }
    }
    set(source, id.get<Token>(), spelling,
        field_of(entry, "special") == true ? TokenKind::control : TokenKind::user_defined);
  }

  void move_into(Vocabulary& vocabulary) {
    for (const std::string_view spelling : spellings_) vocabulary.spellings.push_back(spelling);
    vocabulary.kinds = std::move(kinds_);
  }

 private:
  std::vector<std::string_view> spellings_;
  std::vector<TokenKind> kinds_;
};

// Older files give a special token as an object.
std::string configured_spelling(const json& config, std::string_view key) {
  const json& token = field_of(config, key);
  const json& spelling = token.is_object() ? field_of(token, "content") : token;
  return spelling.is_string() ? spelling.get<std::string>() : std::string();
}

}  // namespace

Vocabulary read_json_vocabulary(const std::filesystem::path& folder) {
  return read_json_vocabulary(TokenizerFile(folder / "tokenizer.json"));
}

Vocabulary read_json_vocabulary(TokenizerFile file) {
  const std::string& source = file.source;
  const std::string config_source = std::filesystem::path(source).replace_filename("tokenizer_config.json");
  const json config = is_present(config_source) ? TokenizerFile(config_source).root : json::object();

  Vocabulary vocabulary = json_pipeline(source, file.root);
  vocabulary.bos_text = configured_spelling(config, "bos_token");
  vocabulary.eos_text = configured_spelling(config, "eos_token");
  vocabulary.merges = std::move(file.merge_parts);
  for (size_t rank = 0; rank < file.joined_merges.size(); ++rank) vocabulary.add_merge(file.joined_merges[rank]);

  TokenTable table;
  for (size_t index = 0; index < file.ids.size(); ++index) {
    table.set(source, file.ids[index], file.spellings[index], TokenKind::normal);
  }
  for (const json& entry : field_of(file.root, "added_tokens")) table.set_added(source, field_of(entry, "id"), entry);
  // transformers adds these to the tokenizer, and the configuration may know tokens that tokenizer.json does not.
  for (const auto& entry : field_of(config, "added_tokens_decoder").items()) {
    table.set_added(config_source, json::parse(entry.key(), nullptr, false), entry.value());
  }
  table.move_into(vocabulary);
  return vocabulary;
}

}  // namespace weir

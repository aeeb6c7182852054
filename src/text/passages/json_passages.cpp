// The tokenizers of embedding models, as tokenizer.json describes them.
#include <memory>
#include <set>

#include "base/base64.h"
#include "base/error.h"
#include "text/passages/passage_tokenizer.h"
#include "text/passages/unigram.h"
#include "text/passages/word_piece.h"
#include "text/tokenizer_file.h"
#include "text/vocabulary.h"

namespace weir {
namespace {

using nlohmann::json;

Token token_of(const TokenizerFile& file, const json& id, std::string_view name) {
  if (!id.is_number_unsigned() || id.get<uint64_t>() >= kMostTokens) refuse_setting(file.source, name, id);
  return id.get<Token>();
}

// The tokens before, between and after the texts of a template.
std::vector<std::vector<Token>> template_gaps(const TokenizerFile& file, const json& processor, const char* kind) {
  std::vector<std::vector<Token>> gaps(1);
  for (const json& piece : field_of(processor, kind)) {
    const json& name = field_of(field_of(piece, "SpecialToken"), "id");
    if (!name.is_string()) {
      gaps.emplace_back();
      continue;
    }
    const json& special = field_of(field_of(processor, "special_tokens"), name.get_ref<const std::string&>());
    for (const json& id : field_of(special, "ids")) gaps.back().push_back(token_of(file, id, "special token"));
  }
  return gaps;
}

PassageFrame read_frame(const TokenizerFile& file) {
  const json& processor = field_of(file.root, "post_processor");
  const json& type = field_of(processor, "type");
  if (type == "BertProcessing" || type == "RobertaProcessing") {
    const auto named = [&](const char* name) {
      const json& pair = field_of(processor, name);
      return std::vector{token_of(file, pair.is_array() && pair.size() == 2 ? pair[1] : pair, name)};
    };
    const bool is_berts = type == "BertProcessing";
    return {named("cls"), named("sep"), is_berts ? std::vector<Token>() : named("sep"), is_berts};
  }
  const auto single = template_gaps(file, processor, "single");
  const auto pair = template_gaps(file, processor, "pair");
  if (type != "TemplateProcessing" || single.size() != 2) refuse_setting(file.source, "post_processor", processor);
  PassageFrame frame{single[0], single[1]};
  if (pair.size() == 3 && pair[1].size() > frame.end.size())
    frame.between.assign(pair[1].begin() + std::ssize(frame.end), pair[1].end());
  for (const json& piece : field_of(processor, "pair"))
    frame.has_second_type = frame.has_second_type || has_form(piece, {{"Sequence", {{"id", "B"}, {"type_id", 1}}}});
  return frame;
}

// Other added tokens would have to be found in the text before it is cut into words.
std::set<Token> control_tokens(const TokenizerFile& file) {
  std::set<Token> tokens;
  for (const json& entry : field_of(file.root, "added_tokens")) {
    if (field_of(entry, "special") != true) refuse_setting(file.source, "added token", entry);
    tokens.insert(token_of(file, field_of(entry, "id"), "added token"));
  }
  return tokens;
}

const json& require_stage(const TokenizerFile& file, const char* name, const json& form) {
  const json& stage = field_of(file.root, name);
  if (!has_form(stage, form)) refuse_setting(file.source, name, stage);
  return stage;
}

std::shared_ptr<WordPiece> json_word_piece(const TokenizerFile& file) {
  const json& cleaning = require_stage(file, "normalizer", {{"type", "BertNormalizer"}, {"clean_text", true}});
  require_stage(file, "pre_tokenizer", {{"type", "BertPreTokenizer"}});
  const json& model =
      require_stage(file, "model", {{"continuing_subword_prefix", "##"}, {"max_input_chars_per_word", 100}});
  size_t unknown = 0;
  while (unknown < file.ids.size() && field_of(model, "unk_token") != file.spellings[unknown]) ++unknown;
  if (unknown == file.ids.size()) refuse_setting(file.source, "unk_token", field_of(model, "unk_token"));

  const bool lowers_case = field_of(cleaning, "lowercase") == true;
  const json& strips = field_of(cleaning, "strip_accents");
  auto pieces =
      std::make_shared<WordPiece>(WordPieceOptions{lowers_case, strips.is_null() ? lowers_case : strips == true,
                                                   field_of(cleaning, "handle_chinese_chars") == true},
                                  file.ids[unknown]);
  const std::set<Token> control = control_tokens(file);
  for (size_t index = 0; index < file.ids.size(); ++index) {
    const std::string_view spelling = file.spellings[index];
    const bool continues = spelling.starts_with("##");
    if (!control.contains(file.ids[index]))
      pieces->add(spelling.substr(continues ? 2 : 0), !continues, file.ids[index]);
  }
  return pieces;
}

json stages_of(const json& stage, const char* list) {
  if (field_of(stage, "type") == "Sequence") return field_of(stage, list);
  return stage.is_null() ? json::array() : json::array({stage});
}

// Words are cut at any white space, as SentencePiece and transformers do, so stages that tidy it change nothing.
CharacterMap read_character_map(const TokenizerFile& file) try {
  std::string table;
  for (const json& stage : stages_of(field_of(file.root, "normalizer"), "normalizers")) {
    if (const json& text = field_of(stage, "precompiled_charsmap"); text.is_string() && table.empty()) {
      table = decode_base64(text.get_ref<const std::string&>());
    } else if (field_of(stage, "type") != "Strip" && !has_form(stage, {{"pattern", {{"Regex", " {2,}"}}}})) {
      refuse_setting(file.source, "normalizer", stage);
    }
  }
  return {table, file.source};
} catch (const RequestError& error) {
  throw LoadError("{}: precompiled_charsmap: {}", file.source, error.what());
}

std::shared_ptr<Unigram> json_unigram(const TokenizerFile& file) {
  const json& splitting = field_of(file.root, "pre_tokenizer");
  bool marks_spaces = false;
  for (const json& stage : stages_of(splitting, "pretokenizers")) {
    if (field_of(stage, "type") == "WhitespaceSplit") continue;
    marks_spaces = has_form(stage, {{"type", "Metaspace"}, {"replacement", "▁"}}) &&
                   field_of(stage, "add_prefix_space") != false && field_of(stage, "prepend_scheme") != "never";
    if (!marks_spaces) break;
  }
  if (!marks_spaces) refuse_setting(file.source, "pre_tokenizer", splitting);
  const json& model = field_of(file.root, "model");
  if (field_of(model, "byte_fallback") == true) refuse_setting(file.source, "byte_fallback", true);

  auto unigram =
      std::make_shared<Unigram>(read_character_map(file), token_of(file, field_of(model, "unk_id"), "unk_id"));
  const std::set<Token> control = control_tokens(file);
  for (Token token = 0; token < std::ssize(file.scores); ++token) {
    if (file.spellings[token].size() > Unigram::kLongestPiece)
      throw LoadError("{}: token {} has over {} bytes", file.source, token, Unigram::kLongestPiece);
    if (!control.contains(token)) unigram->add(file.spellings[token], file.scores[token], token);
  }
  return unigram;
}

}  // namespace

PassageTokenizer read_json_passage_tokenizer(const std::filesystem::path& file) {
  TokenizerFile parsed(file);
  PassageFrame frame = read_frame(parsed);
  // Older files do not name the model's type.
  if (!parsed.scores.empty())
    return {[unigram = json_unigram(parsed)](std::string_view text) { return unigram->encode(text); }, frame};
  if (field_of(field_of(parsed.root, "model"), "continuing_subword_prefix") == "##")
    return {[pieces = json_word_piece(parsed)](std::string_view text) { return pieces->encode(text); }, frame};
  parsed.root.erase("post_processor");
  const auto gemma = std::make_shared<Tokenizer>(read_json_vocabulary(std::move(parsed)));
  return {[gemma](std::string_view text) { return gemma->encode_without_control(text); }, std::move(frame)};
}

}  // namespace weir

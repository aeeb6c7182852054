#include "formats/snapshot/snapshot.h"

#include <optional>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/os/mapped_file.h"
#include "base/utf8.h"
#include "formats/family_files.h"
#include "formats/json_file.h"
#include "formats/model_files.h"
#include "formats/snapshot/tensors.h"

namespace weir {
namespace {

SnapshotTranslation translate(const Metadata& file, Families families, CheckpointPart part) {
  for (const std::string key : {"quantization_config", "text_config.quantization_config", "quantization"}) {
    if (!file.contains(key)) continue;
    throw LoadError("{}: snapshots quantised with {} are not supported; take the original or a GGUF file",
                    file.source(), quote(file.get(key + ".quant_method", key)));
  }
  const auto model_type = file.get<std::string>("model_type");
  std::string_view type = model_type;
  if (type.ends_with("_text")) type = type.substr(0, type.rfind('_'));

  const TextConfig config(file);
  if (!config.get("is_causal", true) && !type.starts_with("embedding")) config.refuse("is_causal", "false");
  std::vector<std::string_view> titles;
  for (const FamilyFiles* family : families) {
    if (auto translation = family->translate(type, file, part)) return std::move(*translation);
    titles.push_back(family->title);
  }
  throw LoadError("{}: model_type {} is not supported; weir runs {}", file.source(), quote(model_type),
                  fmt::join(titles, ", "));
}

Metadata read_snapshot_config(const std::filesystem::path& folder) {
  if (is_present(folder / kRotationFile))
    throw LoadError("{}: {} says that the weights are stored rotated, which is not supported", folder.string(),
                    kRotationFile);
  return read_settings(folder / kConfigFile);
}

void add_special_tokens(const Metadata& config, const Metadata& generation, Metadata& metadata) {
  Metadata::Integers stops;
  std::set<int> seen;
  const auto add = [&](const Metadata& file, const std::string& prefix) {
    for (const int id : file.list<int>(prefix + "eos_token_id")) {
      if (seen.insert(id).second) stops.push_back(id);
    }
    if (const auto id = file.find<int64_t>(prefix + "bos_token_id")) metadata.set("tokenizer.ggml.bos_token_id", *id);
  };
  add(config, "text_config.");
  add(config, "");
  add(generation, "");
  if (!stops.empty()) {
    metadata.set("tokenizer.ggml.eos_token_id", stops.front());
    metadata.set(kStopTokens, stops);
  }
  if (generation.contains("suppress_tokens"))
    metadata.set(kSuppressedTokens, generation.list<int64_t>("suppress_tokens"));
}

void add_sampling(const Metadata& generation, Metadata& metadata) {
  if (const auto top_k = generation.find<int64_t>("top_k")) metadata.set("general.sampling.top_k", *top_k);
  for (const auto& [from, to] : {std::pair{"temperature", "general.sampling.temp"},
                                 {"top_p", "general.sampling.top_p"},
                                 {"min_p", "general.sampling.min_p"},
                                 {"repetition_penalty", "general.sampling.penalty_repeat"}}) {
    if (const auto value = generation.find<float>(from)) metadata.set(to, *value);
  }
}

// "chat_template" is a string, or a list of named ones.
std::optional<std::string> template_in(const Metadata& settings) {
  if (!settings.contains("chat_template.0")) return settings.find<std::string>("chat_template");
  for (int index = 0; settings.contains(fmt::format("chat_template.{}", index)); ++index) {
    if (settings.get<std::string>(fmt::format("chat_template.{}.name", index)) == "default")
      return settings.get<std::string>(fmt::format("chat_template.{}.template", index));
  }
  return std::nullopt;
}

std::optional<std::string> find_chat_template(const std::filesystem::path& folder) {
  if (const auto path = folder / "chat_template.jinja"; is_present(path)) {
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    const MappedFile file(path);
    if (file.text().size() > kLongestDocument)
      throw LoadError("{}: {} bytes exceed the limit of {}", path.string(), file.text().size(), kLongestDocument);
    return std::string(file.text().substr(file.text().starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  }
  if (auto text = template_in(read_optional_settings(folder / "tokenizer_config.json"))) return text;
  return template_in(read_optional_settings(folder / "chat_template.json"));
}

Checkpoint read_snapshot_towers(const std::filesystem::path& folder) {
  Checkpoint towers{.metadata = Metadata(folder)};
  add_stored_tensors(folder, CheckpointPart::towers, towers);
  if (towers.tensors.empty()) return towers;
  const auto add = [&](const Metadata& file, const std::string& prefix) {
    for (const auto& [key, value] : file.entries()) towers.metadata.set(prefix + key, value);
  };
  add(read_snapshot_config(folder), "");
  add(read_optional_settings(folder / kImageProcessorFile), "image_processor.");
  add(read_optional_settings(folder / kProcessorFile), "");
  towers.metadata.set("general.architecture", kSnapshotTowers);
  return towers;
}

}  // namespace

void check_snapshot_config(const std::filesystem::path& folder, Families families, CheckpointPart part) {
  translate(read_snapshot_config(folder), families, part);
}

Checkpoint read_snapshot(const std::filesystem::path& folder, Families families, CheckpointPart part) {
  if (part == CheckpointPart::towers) return read_snapshot_towers(folder);
  const Metadata config = read_snapshot_config(folder);
  const SnapshotTranslation translation = translate(config, families, part);

  Checkpoint checkpoint{.metadata = Metadata(folder)};
  Metadata& metadata = checkpoint.metadata;
  metadata.set("general.architecture", translation.architecture);
  for (const auto& [key, value] : translation.keys) metadata.set(translation.architecture + "." + key, value);
  for (const std::string& key : translation.flags) metadata.set(key, true);
  if (part == CheckpointPart::draft_head && !translation.is_draft_head) {
    add_stored_tensors(folder, part, checkpoint);
    return checkpoint;
  }

  const Metadata generation = read_optional_settings(folder / "generation_config.json");
  add_special_tokens(config, generation, metadata);
  add_sampling(generation, metadata);
  // The later one wins.
  for (const std::filesystem::path& place : {folder / kCompatibleTokenizerFolder, folder}) {
    if (auto text = find_chat_template(place)) metadata.set("tokenizer.chat_template", std::move(*text));
    if (is_present(place / kTokenizerFile)) checkpoint.tokenizer_file = place / kTokenizerFile;
  }

  add_translated_tensors(read_stored_tensors(folder, CheckpointPart::model), translation.tensors, checkpoint);
  if (!translation.tied_output && checkpoint.find("output.weight") == nullptr)
    throw LoadError("{}: tensor lm_head.weight is missing, and tie_word_embeddings is false", checkpoint.source());
  if (translation.finish) translation.finish(checkpoint);
  return checkpoint;
}

}  // namespace weir

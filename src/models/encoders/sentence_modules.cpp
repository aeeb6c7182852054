#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/os/mapped_file.h"
#include "base/utf8.h"
#include "formats/json_file.h"
#include "formats/snapshot/safetensors.h"
#include "models/encoders/encoder.h"
#include "models/encoders/encoder_files.h"

namespace weir {
namespace {

Pooling read_pooling(const Metadata& settings, bool has_prompt) {
  std::vector<std::string> modes;
  if (const auto mode = settings.find<std::string>("pooling_mode")) modes.push_back(*mode);
  // Older releases have a switch for each.
  for (const auto& [key, value] : settings.entries())
    if (key.starts_with("pooling_mode_") && settings.get<bool>(key)) modes.push_back(key.substr(13));
  if (has_prompt && !settings.get("include_prompt", true)) modes.emplace_back("without the prompt");
  const std::string mode = fmt::format("{}", fmt::join(modes, " and "));
  if (mode == "mean" || mode == "mean_tokens") return Pooling::mean;
  if (mode == "cls" || mode == "cls_token") return Pooling::first;
  if (mode == "lasttoken") return Pooling::last;
  throw LoadError("{}: the pooling {} is not supported", settings.source(), quote(mode));
}

void add_dense_module(const std::filesystem::path& folder, Checkpoint& checkpoint) {
  const Metadata settings = read_settings(folder / kConfigFile);
  const auto activation = settings.get<std::string>("activation_function", "Tanh");
  if (!activation.ends_with("Identity") || settings.get("use_residual", false))
    throw LoadError("{}: only dense layers without an activation or a residual are supported", settings.source());
  const std::string name = checkpoint.find("dense_2.weight") == nullptr ? "dense_2" : "dense_3";
  for (const auto& [stored, data] : read_safetensors(folder, {kWeightsFile}, [](std::string_view) { return true; })) {
    if (!stored.starts_with("linear.") || !checkpoint.tensors.emplace(name + stored.substr(6), data).second)
      throw LoadError("{}: tensor {} is not supported", folder.string(), stored);
  }
}

void limit_length(const std::filesystem::path& folder, Checkpoint& checkpoint) {
  const Metadata settings = read_optional_settings(folder / "sentence_bert_config.json");
  if (settings.get("do_lower_case", false)) throw LoadError("{}: do_lower_case is not supported", settings.source());
  // A tokenizer without a limit has a huge one.
  const float tokenizers_limit =
      read_optional_settings(folder / "tokenizer_config.json").get("model_max_length", 1e30F);
  const std::string key = checkpoint.architecture() + ".context_length";
  const float limit = std::min(checkpoint.metadata.get<float>(key), settings.get("max_seq_length", tokenizers_limit));
  checkpoint.metadata.set(key, static_cast<int64_t>(std::max(0.0F, limit)));
}

}  // namespace

void add_sentence_modules(Checkpoint& checkpoint) {
  const std::filesystem::path folder = checkpoint.source();
  limit_length(folder, checkpoint);
  const Metadata general = read_optional_settings(folder / "config_sentence_transformers.json");
  if (const auto name = general.find<std::string>("default_prompt_name"))
    checkpoint.metadata.set(kDefaultPrompt, general.get<std::string>("prompts." + *name));
  if (const auto activation = general.find<std::string>("activation_fn"); activation && is_reranker(checkpoint))
    checkpoint.metadata.set(kSigmoidScores, activation->ends_with("Sigmoid"));

  const std::string list = folder / "modules.json";
  if (!is_present(list)) return;
  const nlohmann::json modules = parse_document(MappedFile(list).text(), list);
  bool is_normalised = false;
  for (const nlohmann::json& module : modules) {
    const auto text = [&](const char* key) {
      if (!module.contains(key) || !module[key].is_string()) throw LoadError("{}: a module has no {}", list, key);
      return module[key].get<std::string>();
    };
    const std::string type = text("type");
    const std::string path = text("path");
    if (type.ends_with(".Transformer") && path.empty()) continue;
    if (type.ends_with(".Normalize")) {
      is_normalised = true;
    } else if (type.ends_with(".Pooling") && stays_inside(path)) {
      const Pooling pooling =
          read_pooling(read_settings(folder / path / kConfigFile), checkpoint.metadata.contains(kDefaultPrompt));
      checkpoint.metadata.set(checkpoint.architecture() + ".pooling_type", static_cast<int64_t>(pooling));
    } else if (type.ends_with(".Dense") && stays_inside(path) && !is_normalised) {
      add_dense_module(folder / path, checkpoint);
    } else {
      throw LoadError("{}: the module {} in {} is not supported", list, quote(type), quote(path));
    }
  }
}

}  // namespace weir

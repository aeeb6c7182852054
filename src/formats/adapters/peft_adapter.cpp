#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <cmath>

#include "base/error.h"
#include "base/utf8.h"
#include "formats/adapters/stored_adapter.h"
#include "formats/json_file.h"
#include "formats/snapshot/safetensors.h"
#include "formats/snapshot/tensors.h"

namespace weir {
namespace {

using StoredTensors = std::map<std::string, WeightData>;

void refuse_other_methods(const Metadata& file) {
  const TextConfig config(file);
  config.require("peft_type", "LORA");
  for (const char* const key : {"use_dora", "use_qalora", "lora_bias"}) config.require_off(key);
  for (const char* const key : {"alora_invocation_tokens", "arrow_config", "kasa_config", "layer_replication",
                                "trainable_token_indices", "use_bdlora"}) {
    if (file.contains(key)) throw LoadError("{}: {} is not supported", file.source(), key);
  }
  // PiSSA and its like start by changing the model's own weights, which the adapter does not hold.
  const auto start = file.entries().find("init_lora_weights");
  const std::string* const name = start == file.entries().end() ? nullptr : std::get_if<std::string>(&start->second);
  if (name != nullptr && *name != "gaussian" && *name != "eva" && *name != "orthogonal")
    config.refuse("init_lora_weights", quote(*name));
}

// As PEFT matches the keys of alpha_pattern.
bool names_module(const std::string& pattern, const std::string& module, const std::string& source) {
  const std::string whole = fmt::format(R"((.*\.)?({})$)", pattern);
  int failure = 0;
  PCRE2_SIZE offset = 0;
  const std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(whole.data()), whole.size(), PCRE2_ANCHORED, &failure, &offset,
                    nullptr),
      pcre2_code_free);
  const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                  pcre2_match_data_free);
  const int found =
      pcre2_match(code.get(), reinterpret_cast<PCRE2_SPTR>(module.data()), module.size(), 0, 0, match.get(), nullptr);
  if (found < 0 && found != PCRE2_ERROR_NOMATCH)
    throw LoadError("{}: alpha_pattern {} is no usable regular expression", source, quote(pattern));
  return found >= 0;
}

std::string alpha_key_of(const Metadata& config, const std::string& module) {
  // Tools write one for each module, which would take quadratic time below.
  if (config.contains("alpha_pattern." + module)) return "alpha_pattern." + module;
  for (const std::string& pattern : config.members("alpha_pattern"))
    if (names_module(pattern, module, config.source())) return "alpha_pattern." + pattern;
  return "lora_alpha";
}

// What the update of this module is multiplied by.
float factor_of(const Metadata& config, const std::string& module, int rank) {
  const auto size = static_cast<float>(rank);
  const auto alpha = config.get<float>(alpha_key_of(config, module), 8);
  return alpha / (config.get("use_rslora", false) ? std::sqrt(size) : size);
}

// [rows, columns] -> `count` matrices of [rows, columns / count], which take turns column by column.
WeightData dealt_columns(const WeightData& data, int count) {
  const std::vector<float> values = data.to_floats();
  std::vector<float> dealt(values.size());
  const size_t each = values.size() / count;
  for (size_t index = 0; index < values.size(); ++index) dealt[index % count * each + index / count] = values[index];
  return WeightData::from_floats(std::move(dealt), data.rows, data.columns / count, count);
}

WeightData transposed(const WeightData& data) {
  return WeightData::from_floats(dealt_columns(data, data.columns).to_floats(), data.columns, data.rows);
}

bool remove_ending(std::string& name, std::string_view ending) {
  if (!name.ends_with(ending)) return false;
  name.resize(name.size() - ending.size());
  return true;
}

struct PeftUpdate {
  std::optional<WeightData> down;
  std::optional<WeightData> up;
};

// PEFT updates a stack of experts as a whole: `down` is [experts * rank, columns], and `up` [rows, rank * experts].
// Only the shape tells which of a layer's two stacks it is. Returns that stack's name.
std::string unstack_experts(PeftUpdate& update, const Checkpoint& model, const std::string& source) {
  const std::string prefix = model.architecture() + ".";
  const int count = model.metadata.get(prefix + "expert_count", 0);
  if (count < 1 || update.down->rows % count != 0 || update.up->columns % count != 0)
    throw LoadError("{}: it updates experts that do not fit the model's {}", source, count);
  update.down =
      WeightData::from_floats(update.down->to_floats(), update.down->rows / count, update.down->columns, count);
  update.up = dealt_columns(*update.up, count);
  const bool is_down = update.up->rows == model.metadata.get<int>(prefix + "embedding_length") &&
                       update.down->columns == model.metadata.get<int>(prefix + "expert_feed_forward_length");
  return is_down ? "down_proj" : "gate_up_proj";
}

StoredAdapter::Tensors translated(const StoredTensors& stored, const FamilyFiles& family, const Checkpoint& model,
                                  const std::string& source) {
  Checkpoint renamed{.metadata = Metadata(source)};
  const std::string layers = model.architecture() + ".block_count";
  renamed.metadata.set("general.architecture", model.architecture());
  renamed.metadata.set(layers, model.metadata.get<int64_t>(layers));
  add_translated_tensors(stored, family.tensors, renamed);
  return std::move(renamed.tensors);
}

}  // namespace

StoredAdapter read_peft_adapter(const std::filesystem::path& folder, const FamilyFiles& family,
                                const Checkpoint& model) {
  const std::string source = folder.string();
  const Metadata config = read_settings(folder / kPeftConfigFile);
  refuse_other_methods(config);
  if (!is_present(folder / kPeftWeightsFile) && is_present(folder / "adapter_model.bin"))
    throw LoadError("{}: adapter_model.bin is a pickle, which is not supported; save it as safetensors", source);

  std::map<std::string, PeftUpdate> updates;
  StoredTensors whole;
  StoredTensors trained;
  const auto is_text_weight = [](std::string_view name) { return is_weight_of(CheckpointPart::model, name); };
  for (const auto& [stored_name, data] : read_safetensors(folder, {kPeftWeightsFile}, is_text_weight)) {
    std::string name = stored_name;
    if (data.matrices.size() != 1) throw LoadError("{}: tensor {} is not a matrix", source, name);
    if (remove_ending(name, ".lora_A.weight")) {
      updates[name].down = data;
    } else if (remove_ending(name, ".lora_embedding_A")) {
      updates[name].down = transposed(data);
    } else if (remove_ending(name, ".lora_B.weight") || remove_ending(name, ".lora_embedding_B")) {
      updates[name].up = data;
    } else if (remove_ending(name, ".base_layer.weight")) {
      whole[name + ".weight"] = data;
    } else {
      trained[name] = data;
    }
  }

  StoredTensors down;
  StoredTensors up;
  for (auto& [stored_name, update] : updates) {
    if (!update.down || !update.up) throw LoadError("{}: {} has only one of its two matrices", source, stored_name);
    std::string module = stored_name;
    if (constexpr std::string_view kWrapper = "base_model.model."; module.starts_with(kWrapper))
      module.erase(0, kWrapper.size());
    remove_ending(module, ".base_layer");
    const bool is_stack = module.ends_with(".experts");
    if (is_stack) module += "." + unstack_experts(update, model, source);
    const std::string name = is_stack ? module : module + ".weight";
    down[name] = *update.down;
    up[name] = times(*update.up, factor_of(config, module, update.up->columns));
  }

  StoredAdapter adapter{.source = source,
                        .snapshot_order = true,
                        .down = translated(down, family, model, source),
                        .up = translated(up, family, model, source),
                        .replacements = translated(trained, family, model, source)};
  // PEFT trains a copy of the embedding, and a tied output keeps the original.
  if (adapter.replacements.contains("token_embd.weight") && model.find("output.weight") == nullptr)
    adapter.replacements.try_emplace("output.weight", model.tensor("token_embd.weight"));
  adapter.replacements.merge(translated(whole, family, model, source));
  return adapter;
}

}  // namespace weir

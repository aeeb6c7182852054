#include "formats/snapshot/tensors.h"

#include <charconv>
#include <cmath>
#include <optional>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "formats/snapshot/safetensors.h"

namespace weir {
namespace {

TensorRules common_tensors() {
  return {
      {"embed_tokens.weight", {"token_embd.weight"}},
      {"lm_head.weight", {"output.weight"}},
      {"layers.#.self_attn.q_proj.weight", {"blk.#.attn_q.weight"}},
      {"layers.#.self_attn.k_proj.weight", {"blk.#.attn_k.weight"}},
      {"layers.#.self_attn.v_proj.weight", {"blk.#.attn_v.weight"}},
      {"layers.#.self_attn.o_proj.weight", {"blk.#.attn_output.weight"}},
      {"layers.#.mlp.gate_proj.weight", {"blk.#.ffn_gate.weight"}},
      {"layers.#.mlp.up_proj.weight", {"blk.#.ffn_up.weight"}},
      {"layers.#.mlp.down_proj.weight", {"blk.#.ffn_down.weight"}},
  };
}

// Each fine-tuning tool that saves a model may add one more.
std::string_view without_wrappers(std::string_view name) {
  for (size_t before = 0; before != name.size();) {
    before = name.size();
    for (const std::string_view wrapper :
         {"base_model.", "model.", "language_model.", "text_model.", "_orig_mod.", "bert.", "roberta."})
      if (name.starts_with(wrapper)) name.remove_prefix(wrapper.size());
  }
  return name;
}

// Takes the number after `label` out of `name`, and leaves `placeholder` there.
std::optional<int> extract_index(std::string& name, std::string_view label, std::string_view placeholder) {
  const size_t label_at = name.find(label);
  if (label_at == std::string::npos) return std::nullopt;
  const size_t at = label_at + label.size();
  int index = 0;
  const auto [end, failure] = std::from_chars(&name[at], name.data() + name.size(), index);
  if (failure != std::errc() || index < 0) return std::nullopt;
  name.replace(at, end - &name[at], placeholder);
  return index;
}

WeightData transformed(const WeightData& data, Transform transform) {
  if (transform == Transform::none) return data;
  std::vector<float> values = data.to_floats();
  for (float& value : values) {
    if (transform == Transform::add_one) value += 1;
    if (transform == Transform::negated_exp) value = -std::exp(value);
  }
  const int count = static_cast<int>(data.matrices.size());
  if (transform == Transform::drop_middle_axis && data.rows == 1)
    return WeightData::from_floats(std::move(values), count, data.columns);
  return WeightData::from_floats(std::move(values), data.rows, data.columns, count);
}

// The experts may lie in several shards, so the stack keeps them all.
WeightData stack_experts(const std::map<int, WeightData>& experts, const std::string& name, const std::string& source) {
  const WeightData& first = experts.begin()->second;
  const char* const part = name == kLayerEmbeddings ? "shard" : "expert";
  WeightData stack{.type = first.type,
                   .rows = first.rows,
                   .columns = first.columns,
                   .owner = std::make_shared<const std::map<int, WeightData>>(experts),
                   .mapped = first.mapped};
  for (const auto& [index, expert] : experts) {
    if (std::cmp_not_equal(index, stack.matrices.size()))
      throw LoadError("{}: {} {} of {} is missing", source, part, stack.matrices.size(), name);
    if (expert.matrices.size() != 1 ||
        std::tie(expert.type, expert.rows, expert.columns) != std::tie(first.type, first.rows, first.columns))
      throw LoadError("{}: {} {} of {} differs from the others in type or shape", source, part, index, name);
    stack.matrices.push_back(expert.matrices.front());
  }
  return stack;
}

CheckpointPart part_of_tensor(std::string_view name) {
  name = without_wrappers(name);
  const std::string_view first = name.substr(0, name.find('.'));
  for (const std::string_view tower : {"vision", "visual", "audio", "multi_modal", "connector"})
    if (first.find(tower) != std::string_view::npos) return CheckpointPart::towers;
  return first.find("mtp") != std::string_view::npos ? CheckpointPart::draft_head : CheckpointPart::model;
}

}  // namespace

bool is_weight_of(CheckpointPart part, std::string_view name) {
  // Old releases of transformers saved these, and today's compute them.
  return part_of_tensor(name) == part && !name.ends_with(".inv_freq") && !name.ends_with(".position_ids");
}

void add_translated_tensors(const std::map<std::string, WeightData>& stored, TensorRules rules,
                            Checkpoint& checkpoint) {
  const std::string& source = checkpoint.source();
  const std::string architecture = checkpoint.architecture();
  const int layers = checkpoint.metadata.get<int>(architecture + ".block_count");
  rules.merge(common_tensors());
  const auto twice = [&](const std::string& name) { return LoadError("{}: tensor {} appears twice", source, name); };

  std::map<std::string, std::map<int, WeightData>> single_experts;
  for (const auto& [stored_name, data] : stored) {
    std::string pattern(without_wrappers(stored_name));
    const bool plain = pattern.find_first_of("#*") == std::string::npos;
    const std::optional<int> layer =
        extract_index(pattern, pattern.starts_with("encoder.") ? "layer." : "layers.", "#");
    std::optional<int> expert = extract_index(pattern, "experts.", "*");
    if (!expert) expert = extract_index(pattern, ".shard_", "*");
    const auto rule = rules.find(pattern);
    if (!plain || rule == rules.end())
      throw LoadError("{}: tensor {} is not supported in a {} model", source, stored_name, architecture);

    std::string name(rule->second.name);
    if (layer) {
      if (*layer >= layers)
        throw LoadError("{}: tensor {} lies beyond the {} layers of config.json", source, stored_name, layers);
      if (const size_t at = name.find('#'); at != name.npos) name.replace(at, 1, std::to_string(*layer));
    }
    const bool added = expert ? single_experts[name].emplace(*expert, data).second
                              : checkpoint.tensors.emplace(name, transformed(data, rule->second.transform)).second;
    if (!added) throw twice(stored_name);
  }
  for (const auto& [name, experts] : single_experts) {
    if (!checkpoint.tensors.emplace(name, stack_experts(experts, name, source)).second) throw twice(name);
  }
}

std::map<std::string, WeightData> read_stored_tensors(const std::filesystem::path& folder, CheckpointPart part) {
  return read_safetensors(folder, weight_files(folder),
                          [&](std::string_view name) { return is_weight_of(part, name); });
}

void add_stored_tensors(const std::filesystem::path& folder, CheckpointPart part, Checkpoint& checkpoint) {
  for (const auto& [name, data] : read_stored_tensors(folder, part)) {
    if (!checkpoint.tensors.emplace(without_wrappers(name), data).second)
      throw LoadError("{}: tensor {} appears twice", checkpoint.source(), name);
  }
}

}  // namespace weir

// How Qwen's snapshots, GGUF files and draft heads are spelt.
#include <algorithm>

#include "base/error.h"
#include "formats/snapshot/tensors.h"
#include "models/qwen/qwen35.h"

namespace weir {
namespace {

TensorRules qwen35_tensors() {
  using enum Transform;
  return {
      {"norm.weight", {"output_norm.weight", add_one}},
      {"layers.#.input_layernorm.weight", {"blk.#.attn_norm.weight", add_one}},
      {"layers.#.post_attention_layernorm.weight", {"blk.#.post_attention_norm.weight", add_one}},
      {"layers.#.self_attn.q_norm.weight", {"blk.#.attn_q_norm.weight", add_one}},
      {"layers.#.self_attn.k_norm.weight", {"blk.#.attn_k_norm.weight", add_one}},

      {"layers.#.linear_attn.in_proj_qkv.weight", {"blk.#.attn_qkv.weight"}},
      {"layers.#.linear_attn.in_proj_z.weight", {"blk.#.attn_gate.weight"}},
      {"layers.#.linear_attn.in_proj_a.weight", {"blk.#.ssm_alpha.weight"}},
      {"layers.#.linear_attn.in_proj_b.weight", {"blk.#.ssm_beta.weight"}},
      {"layers.#.linear_attn.conv1d.weight", {"blk.#.ssm_conv1d.weight", drop_middle_axis}},
      {"layers.#.linear_attn.A_log", {"blk.#.ssm_a", negated_exp}},
      {"layers.#.linear_attn.dt_bias", {"blk.#.ssm_dt.bias", to_floats}},
      {"layers.#.linear_attn.norm.weight", {"blk.#.ssm_norm.weight", to_floats}},
      {"layers.#.linear_attn.out_proj.weight", {"blk.#.ssm_out.weight"}},

      {"layers.#.mlp.gate.weight", {"blk.#.ffn_gate_inp.weight", to_floats}},
      {"layers.#.mlp.experts.gate_up_proj", {"blk.#.ffn_gate_up_exps.weight"}},
      {"layers.#.mlp.experts.down_proj", {"blk.#.ffn_down_exps.weight"}},
      {"layers.#.mlp.experts.*.gate_proj.weight", {"blk.#.ffn_gate_exps.weight"}},
      {"layers.#.mlp.experts.*.up_proj.weight", {"blk.#.ffn_up_exps.weight"}},
      {"layers.#.mlp.experts.*.down_proj.weight", {"blk.#.ffn_down_exps.weight"}},
      {"layers.#.mlp.shared_expert_gate.weight", {"blk.#.ffn_gate_inp_shexp.weight", to_floats}},
      {"layers.#.mlp.shared_expert.gate_proj.weight", {"blk.#.ffn_gate_shexp.weight"}},
      {"layers.#.mlp.shared_expert.up_proj.weight", {"blk.#.ffn_up_shexp.weight"}},
      {"layers.#.mlp.shared_expert.down_proj.weight", {"blk.#.ffn_down_shexp.weight"}},
  };
}

// For the names of the draft head, without their "mtp.".
TensorRules qwen35_head_tensors() {
  using enum Transform;
  TensorRules rules{{"fc.weight", {"blk.0.nextn.eh_proj.weight"}},
                    {"pre_fc_norm_embedding.weight", {"blk.0.nextn.enorm.weight", add_one}},
                    {"pre_fc_norm_hidden.weight", {"blk.0.nextn.hnorm.weight", add_one}},
                    {"norm.weight", {"blk.0.nextn.shared_head_norm.weight", add_one}}};
  rules.merge(qwen35_tensors());
  return rules;
}

std::optional<SnapshotTranslation> translate_qwen35(std::string_view type, const Metadata& file,
                                                    CheckpointPart /*part*/) {
  const bool experts = type == "qwen3_5_moe";
  if (type != "qwen3_5" && !experts) return std::nullopt;
  return translate_qwen(TextConfig(file), experts, {});
}

// For Ollama's older files.
void normalise_qwen35(Checkpoint& checkpoint) {
  const std::string architecture = checkpoint.architecture();
  Metadata& metadata = checkpoint.metadata;
  rename_endings(checkpoint, ".ssm_dt", ".ssm_dt.bias");

  // Zeros mark the DeltaNet layers.
  const std::string heads_key = architecture + ".attention.head_count_kv";
  const std::vector<int64_t> heads = metadata.list<int64_t>(heads_key);
  if (std::find(heads.begin(), heads.end(), 0) != heads.end()) {
    metadata.set(heads_key, *std::max_element(heads.begin(), heads.end()));
    Metadata::Integers recurrent;
    for (const int64_t count : heads) recurrent.push_back(count == 0 ? 1 : 0);
    metadata.set(architecture + ".attention.recurrent_layers", recurrent);
  }

  const std::string sections_key = architecture + ".rope.dimension_sections";
  if (const auto sections = metadata.list<int64_t>(sections_key); sections.size() == 3)
    metadata.set(sections_key, Metadata::Integers{sections[0], sections[1], sections[2], 0});

  if (!metadata.get(architecture + ".ssm.v_head_reordered", true)) metadata.set(kGroupedValueHeads, true);
}

// By the rest of their names.
std::map<std::string, WeightData> tensors_under(const Checkpoint& file, const std::string& prefix) {
  std::map<std::string, WeightData> found;
  for (const auto& [name, data] : file.tensors)
    if (name.starts_with(prefix)) found.emplace(name.substr(prefix.size()), data);
  return found;
}

std::optional<Checkpoint> extract_qwen35_head(const Checkpoint& file) {
  if (file.architecture() != "qwen35" && file.architecture() != "qwen35moe") return std::nullopt;
  return extract_qwen_head(file, qwen35_head_tensors());
}

}  // namespace

SnapshotTranslation translate_qwen(const TextConfig& config, bool experts,
                                   std::span<const std::string_view> attention_types) {
  config.require("hidden_act", "silu");
  config.require_off("attention_bias");
  const std::string rope = config.rope_key();

  const int64_t layers = config.layers(experts ? 40 : 32);
  const Metadata::Integers recurrent =
      config.layers_of_type("linear_attention", layers, config.size("full_attention_interval", 4), attention_types);
  const int64_t interval = std::find(recurrent.begin(), recurrent.end(), 0) - recurrent.begin() + 1;
  const int64_t head_size = config.size("head_dim", 256);
  const double rotated = static_cast<double>(head_size) * config.rope_fraction(rope, 0.25);

  SnapshotTranslation translation{
      .architecture = experts ? "qwen35moe" : "qwen35",
      .keys = {{"block_count", layers},
               {"context_length", config.size("max_position_embeddings", 32768)},
               {"embedding_length", config.size("hidden_size", experts ? 2048 : 4096)},
               {"full_attention_interval", interval},
               {"attention.recurrent_layers", recurrent},
               {"attention.head_count", config.size("num_attention_heads", 16)},
               {"attention.head_count_kv", config.size("num_key_value_heads", experts ? 2 : 4)},
               {"attention.key_length", head_size},
               {"attention.value_length", head_size},
               {"attention.layer_norm_rms_epsilon", config.get("rms_norm_eps", 1e-6F)},
               {"rope.dimension_count", static_cast<int64_t>(rotated)},
               {"rope.freq_base", config.rope_base(rope)}},
      .flags = {kGroupedValueHeads},
      .tied_output = config.tied_output(false),
      .tensors = qwen35_tensors(),
  };
  translation.keys.merge(config.rope_scaling(rope, config.size("max_position_embeddings", 32768)));
  if (std::find(recurrent.begin(), recurrent.end(), 1) != recurrent.end()) {
    const int64_t value_heads = config.size("linear_num_value_heads", 32);
    translation.keys.insert({{"ssm.conv_kernel", config.size("linear_conv_kernel_dim", 4)},
                             {"ssm.state_size", config.size("linear_key_head_dim", 128)},
                             {"ssm.group_count", config.size("linear_num_key_heads", 16)},
                             {"ssm.time_step_rank", value_heads},
                             {"ssm.inner_size", value_heads * config.size("linear_value_head_dim", 128)}});
  }
  if (experts) {
    translation.keys.insert(
        {{"expert_count", config.size("num_experts", 256)},
         {"expert_used_count", config.size("num_experts_per_tok", 8)},
         {"expert_feed_forward_length", config.size("moe_intermediate_size", 512)},
         {"expert_shared_feed_forward_length", config.size("shared_expert_intermediate_size", 512)}});
  } else {
    translation.keys.emplace("feed_forward_length", config.size("intermediate_size", 12288));
  }
  return translation;
}

// A model of one attention block, "blk.0", with the "nextn." tensors and no embedding. Its "target_block_count" is that
// of the model that it was made for, and so is "vocab_size" if the file tells it.
std::optional<Checkpoint> extract_qwen_head(const Checkpoint& file, TensorRules tensors) {
  const std::string prefix = file.architecture() + ".";
  const int blocks = file.metadata.get<int>(prefix + "block_count");
  const int head_blocks = file.metadata.get(prefix + "nextn_predict_layers", 0);
  if (head_blocks < 0 || head_blocks > 1)
    throw LoadError("{}: its draft head has {} blocks, and only 1 is supported", file.source(), head_blocks);
  const int64_t layers = int64_t{blocks} - head_blocks;

  Checkpoint head = with_settings_of(file, file.architecture());
  Metadata& metadata = head.metadata;
  metadata.erase(prefix + "nextn_predict_layers");
  metadata.set(prefix + "block_count", int64_t{1});
  metadata.set(prefix + "target_block_count", layers);
  metadata.set(prefix + "attention.recurrent_layers", Metadata::Integers{0});
  if (const auto heads = metadata.list<int64_t>(prefix + "attention.head_count_kv"); !heads.empty())
    metadata.set(prefix + "attention.head_count_kv", heads.back());
  if (const WeightData* embedding = file.find("token_embd.weight"))
    metadata.set(prefix + "vocab_size", int64_t{embedding->rows});

  for (const auto& [name, data] : tensors_under(file, fmt::format("blk.{}.", layers)))
    head.tensors.emplace("blk.0." + name, data);
  // Snapshots, and Ollama's files, have the names and the norms of transformers.
  add_translated_tensors(tensors_under(file, "mtp."), std::move(tensors), head);
  if (head.tensors.empty()) return std::nullopt;
  return head;
}

FamilyFiles qwen35_files() {
  return {.title = "Qwen3.5 to 3.8",
          .architectures = {"qwen35", "qwen35moe"},
          .translate = translate_qwen35,
          .tensors = qwen35_tensors(),
          .keys = {"attention.recurrent_layers", "full_attention_interval", "expert_shared_feed_forward_length",
                   "rope.dimension_sections", "ssm.conv_kernel", "ssm.group_count", "ssm.inner_size", "ssm.state_size",
                   "ssm.time_step_rank", "ssm.v_head_reordered",

                   "expert_shared_count", "mrope_sections", "rope.mrope_interleaved", "rope.mrope_section"},
          .normalise = normalise_qwen35,
          .gates_queries = true,
          .extract_head = extract_qwen35_head};
}

}  // namespace weir

// How Gemma 4's snapshots, GGUF files and draft heads are spelt.
#include <algorithm>
#include <charconv>
#include <numeric>
#include <utility>

#include "base/error.h"
#include "models/gemma4/gemma4.h"

namespace weir {
namespace {

constexpr float kUnrotatedDivisor = 1e30F;

TensorRules gemma4_tensors() {
  using enum Transform;
  TensorRules rules = gemma_norm_tensors(to_floats);
  rules.insert({
      {"embed_tokens_per_layer.weight", {"per_layer_token_embd.weight"}},
      {"per_layer_model_projection.weight", {"per_layer_model_proj.weight"}},
      {"per_layer_projection_norm.weight", {"per_layer_proj_norm.weight", to_floats}},
      {"layers.#.per_layer_input_gate.weight", {"blk.#.inp_gate.weight"}},
      {"layers.#.per_layer_projection.weight", {"blk.#.proj.weight"}},
      {"layers.#.post_per_layer_input_norm.weight", {"blk.#.post_norm.weight", to_floats}},

      {"layers.#.post_feedforward_layernorm_1.weight", {"blk.#.post_ffw_norm_1.weight", to_floats}},
      {"layers.#.pre_feedforward_layernorm_2.weight", {"blk.#.pre_ffw_norm_2.weight", to_floats}},
      {"layers.#.post_feedforward_layernorm_2.weight", {"blk.#.post_ffw_norm_2.weight", to_floats}},
      {"layers.#.router.proj.weight", {"blk.#.ffn_gate_inp.weight", to_floats}},
      {"layers.#.router.scale", {"blk.#.ffn_gate_inp.scale", to_floats}},
      {"layers.#.router.per_expert_scale", {"blk.#.ffn_down_exps.scale", to_floats}},
      {"layers.#.experts.gate_up_proj", {"blk.#.ffn_gate_up_exps.weight"}},
      {"layers.#.experts.down_proj", {"blk.#.ffn_down_exps.weight"}},
      {"layers.#.experts.*.gate_proj.weight", {"blk.#.ffn_gate_exps.weight"}},
      {"layers.#.experts.*.up_proj.weight", {"blk.#.ffn_up_exps.weight"}},
      {"layers.#.experts.*.down_proj.weight", {"blk.#.ffn_down_exps.weight"}},
  });
  return rules;
}

// "rope_freqs.weight" for global heads of which this fraction turns.
WeightData gemma4_frequency_divisors(int head_size, float fraction) {
  std::vector<float> divisors(head_size / 2, kUnrotatedDivisor);
  std::fill_n(divisors.begin(), static_cast<int64_t>(static_cast<double>(head_size) * fraction) / 2, 1);
  return WeightData::from_floats(std::move(divisors), 1, head_size / 2);
}

GemmaHeads gemma4_heads(const TextConfig& config, const Metadata::Integers& local) {
  GemmaHeads heads{.sizes = Metadata::Integers(local.size(), config.size("head_dim", 256)),
                   .counts = Metadata::Integers(local.size(), config.size("num_key_value_heads", 4))};
  if (config.contains("per_layer_config")) {
    apply_per_layer_config(config, heads);
    return heads;
  }
  for (size_t layer = 0; layer < local.size(); ++layer) {
    if (local[layer] != 0) continue;
    heads.sizes[layer] = config.size("global_head_dim", 512);
    if (config.get("attention_k_eq_v", false))
      heads.counts[layer] = config.size("num_global_key_value_heads", heads.counts[layer]);
  }
  return heads;
}

struct GemmaRotation {
  float local_base = 1e4;
  float global_base = 1e6;
  float global_fraction = 0.25;
};

GemmaRotation gemma4_rotation(const TextConfig& config) {
  if (!config.contains("rope_parameters")) return {};
  const std::string local = "rope_parameters.sliding_attention";
  const std::string global = "rope_parameters.full_attention";
  config.require_rope(local, "default");
  config.require_rope(global, "proportional");
  if (const float fraction = config.rope_fraction(local, 1); fraction != 1)
    config.refuse(local + ".partial_rotary_factor", std::to_string(fraction));
  return {config.rope_base(local), config.rope_base(global), config.rope_fraction(global, 1)};
}

// GGUF says "K = V" by leaving the value projection out, so the tensors have to agree with the configuration.
void settle_value_projections(Checkpoint& checkpoint, const Metadata::Integers& local, int64_t owners, bool shared) {
  for (int64_t layer = 0; layer < owners; ++layer) {
    const std::string name = fmt::format("blk.{}.attn_v.weight", layer);
    if (shared && local[layer] == 0) {
      checkpoint.tensors.erase(name);
    } else if (checkpoint.find(name) == nullptr) {
      throw LoadError("{}: tensor layers.{}.self_attn.v_proj.weight is missing", checkpoint.source(), layer);
    }
  }
}

// Only the first `owners` layers have keys and values.
SnapshotTranslation translate_gemma4_layers(const TextConfig& config, bool unified, int64_t owners) {
  config.require("hidden_activation", "gelu_pytorch_tanh");
  config.require("use_bidirectional_attention", "vision");
  config.require_off("attention_bias");

  const int64_t layers = config.layers(30);
  Metadata::Integers local = config.layers_of_type("sliding_attention", layers, 6);
  local.back() = 0;  // transformers forces this

  const GemmaHeads heads = gemma4_heads(config, local);
  const int64_t global_size = heads.sizes.back();
  const int64_t local_size = heads.sizes[std::max_element(local.begin(), local.end()) - local.begin()];
  for (int64_t layer = 0; layer < layers; ++layer) {
    if (heads.sizes[layer] != (local[layer] != 0 ? local_size : global_size))
      config.refuse("per_layer_config", "several head sizes for one type of layer");
  }

  Metadata::Integers hidden(layers, config.size("intermediate_size", 9216));
  if (config.get("use_double_wide_mlp", false)) std::fill(hidden.begin() + owners, hidden.end(), 2 * hidden.front());

  const GemmaRotation rotation = gemma4_rotation(config);
  const WeightData divisors = gemma4_frequency_divisors(static_cast<int>(global_size), rotation.global_fraction);

  SnapshotTranslation translation{
      .architecture = "gemma4",
      .keys = {{"block_count", layers},
               {"context_length", config.size("max_position_embeddings", unified ? 262144 : 131072)},
               {"embedding_length", config.size("hidden_size", 2304)},
               {"embedding_length_per_layer_input", unified ? 0 : config.size("hidden_size_per_layer_input", 256, 0)},
               {"feed_forward_length", hidden},
               {"attention.head_count", config.size("num_attention_heads", 8)},
               {"attention.head_count_kv", heads.counts},
               {"attention.key_length", global_size},
               {"attention.value_length", global_size},
               {"attention.key_length_swa", local_size},
               {"attention.value_length_swa", local_size},
               {"attention.sliding_window", config.size("sliding_window", unified ? 1024 : 512)},
               {"attention.sliding_window_pattern", local},
               {"attention.shared_kv_layers", layers - owners},
               {"attention.layer_norm_rms_epsilon", config.get("rms_norm_eps", 1e-6F)},
               {"rope.dimension_count", global_size},
               {"rope.dimension_count_swa", local_size},
               {"rope.freq_base", rotation.global_base},
               {"rope.freq_base_swa", rotation.local_base}},
      .tied_output = config.tied_output(true),
      .tensors = gemma4_tensors(),
      .finish =
          [local, owners, divisors, shared = config.get("attention_k_eq_v", false)](Checkpoint& checkpoint) {
            settle_value_projections(checkpoint, local, owners, shared);
            checkpoint.tensors["rope_freqs.weight"] = divisors;
          },
  };
  if (config.contains("final_logit_softcapping"))
    translation.keys.emplace("final_logit_softcapping", config.get("final_logit_softcapping", 0.0F));
  if (!unified && config.get("enable_moe_block", false)) {
    // The first releases had another name for it.
    const int64_t expert_hidden = config.size("moe_intermediate_size", config.size("expert_intermediate_size", 0, 0));
    translation.keys.insert({{"expert_count", config.size("num_experts", 0)},
                             {"expert_used_count", config.size("top_k_experts", 0)},
                             {"expert_feed_forward_length", expert_hidden}});
  }
  return translation;
}

SnapshotTranslation translate_gemma4_assistant(const Metadata& file, bool unified) {
  SnapshotTranslation translation = translate_gemma4_layers(TextConfig(file), unified, 0);
  translation.architecture = kGemmaAssistant;
  translation.is_draft_head = true;
  translation.keys.insert({{"embedding_length_out", file.get<int64_t>("backbone_hidden_size", 1536)},
                           {"use_ordered_embeddings", file.get("use_ordered_embeddings", false)},
                           {"centroid_top_k", file.get<int64_t>("centroid_intermediate_top_k", 32)}});
  translation.tensors.insert({{"pre_projection.weight", {"nextn.pre_projection.weight"}},
                              {"post_projection.weight", {"nextn.post_projection.weight"}},
                              {"masked_embedding.centroids.weight", {kCentroids}},
                              {"masked_embedding.token_ordering", {kTokenOrdering}}});
  return translation;
}

std::optional<SnapshotTranslation> translate_gemma4(std::string_view type, const Metadata& file, CheckpointPart part) {
  if (part == CheckpointPart::draft_head && (type == "gemma4_assistant" || type == "gemma4_unified_assistant"))
    return translate_gemma4_assistant(file, type != "gemma4_assistant");
  if (type != "gemma4" && type != "gemma4_unified") return std::nullopt;
  const TextConfig config(file);
  const int64_t layers = config.layers(30);
  return translate_gemma4_layers(config, type != "gemma4",
                                 layers - config.size("num_kv_shared_layers", 0, 0, layers - 1));
}

// For Ollama's older files.
void normalise_gemma4(Checkpoint& checkpoint) {
  rename_endings(checkpoint, ".ffn_gate_inp.per_expert_scale", ".ffn_down_exps.scale");
}

// ik_llama.cpp stores each token's centroid in place of the centroids' tokens.
void order_tokens_by_centroid(Checkpoint& head) {
  const std::vector<float> stored = head.tensor(kTokenOrdering).to_floats();
  const auto centroids = static_cast<float>(head.tensor(kCentroids).rows);
  if (!std::all_of(stored.begin(), stored.end(), [&](float value) { return value < centroids; })) return;
  std::vector<int> tokens(stored.size());
  std::iota(tokens.begin(), tokens.end(), 0);
  std::stable_sort(tokens.begin(), tokens.end(), [&](int first, int second) { return stored[first] < stored[second]; });
  head.tensors[kTokenOrdering] =
      WeightData::from_floats({tokens.begin(), tokens.end()}, 1, static_cast<int>(tokens.size()));
}

// Gives it the names that llama.cpp writes.
std::optional<Checkpoint> extract_gemma_assistant(const Checkpoint& file) {
  const std::string architecture = file.architecture();
  if (architecture != kGemmaAssistant && architecture != "gemma4_assistant" && architecture != "gemma4_mtp")
    return std::nullopt;
  const Aliases keys{{"n_embd_backbone", "embedding_length_out"},
                     {"backbone_embedding_length", "embedding_length_out"}};
  const Aliases tensors{{"mtp.pre_projection.weight", "nextn.pre_projection.weight"},
                        {"mtp_pre_proj.weight", "nextn.pre_projection.weight"},
                        {"mtp.post_projection.weight", "nextn.post_projection.weight"},
                        {"mtp_post_proj.weight", "nextn.post_projection.weight"},
                        {"mtp.centroids.weight", kCentroids},
                        {"mtp_centroids.weight", kCentroids},
                        {"mtp.token_ordering", kTokenOrdering},
                        {"mtp.token_ordering.weight", kTokenOrdering},
                        {"mtp_token_ordering.weight", kTokenOrdering}};
  Checkpoint head = with_settings_of(file, kGemmaAssistant, keys);
  for (const auto& [name, data] : file.tensors) {
    if (!head.tensors.emplace(unaliased(tensors, name), data).second)
      throw LoadError("{}: tensor {} appears under two names", file.source(), name);
  }

  const std::string prefix = std::string(kGemmaAssistant) + ".";
  if (!head.metadata.get(prefix + "use_ordered_embeddings", true)) {
    head.tensors.erase(kCentroids);
    head.tensors.erase(kTokenOrdering);
  }
  if (architecture != "gemma4_mtp") return head;
  if (head.find(kCentroids) != nullptr) order_tokens_by_centroid(head);
  // These files do not say how much of a global head turns. It is a quarter in every Gemma 4.
  const int head_size = std::clamp(head.metadata.get<int>(prefix + "attention.key_length"), 2, 1 << 16);
  head.tensors.try_emplace("rope_freqs.weight", gemma4_frequency_divisors(head_size, 0.25F));
  return head;
}

}  // namespace

TensorRules gemma_norm_tensors(Transform norms) {
  return {{"norm.weight", {"output_norm.weight", norms}},
          {"layers.#.input_layernorm.weight", {"blk.#.attn_norm.weight", norms}},
          {"layers.#.self_attn.q_norm.weight", {"blk.#.attn_q_norm.weight", norms}},
          {"layers.#.self_attn.k_norm.weight", {"blk.#.attn_k_norm.weight", norms}},
          {"layers.#.post_attention_layernorm.weight", {"blk.#.post_attention_norm.weight", norms}},
          {"layers.#.pre_feedforward_layernorm.weight", {"blk.#.ffn_norm.weight", norms}},
          {"layers.#.post_feedforward_layernorm.weight", {"blk.#.post_ffw_norm.weight", norms}},
          {"layers.#.layer_scalar", {"blk.#.layer_output_scale.weight", Transform::to_floats}}};
}

// Members read "05.head_dim".
void apply_per_layer_config(const TextConfig& config, GemmaHeads& heads) {
  for (const std::string& member : config.members("per_layer_config")) {
    const std::string key = "per_layer_config." + member;
    size_t layer = heads.sizes.size();
    const std::string_view setting = std::from_chars(member.data(), member.data() + member.size(), layer).ptr;
    if (layer >= heads.sizes.size()) config.refuse(key, "a layer that does not exist");
    if (setting == ".head_dim") {
      heads.sizes[layer] = config.size(key, 0);
    } else if (setting == ".num_key_value_heads") {
      heads.counts[layer] = config.size(key, 0);
    } else if (!setting.empty()) {
      config.refuse(key, "a value of its own");
    }
  }
}

FamilyFiles gemma4_files() {
  return {.title = "Gemma 4",
          .architectures = {"gemma4"},
          .translate = translate_gemma4,
          .tensors = gemma4_tensors(),
          .keys = {"attention.key_length_swa", "attention.value_length_swa", "attention.shared_kv_layers",
                   "attention.sliding_window", "attention.sliding_window_pattern", "final_logit_softcapping",
                   "rope.dimension_count_swa", "rope.freq_base_swa"},
          .activation = "gelu_pytorch_tanh",
          .normalise = normalise_gemma4,
          .scales_routing = true,
          .extract_head = extract_gemma_assistant};
}

}  // namespace weir

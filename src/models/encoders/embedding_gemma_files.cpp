#include "base/error.h"
#include "models/encoders/encoder_files.h"
#include "models/gemma4/gemma4.h"

namespace weir {
namespace {

// The first EmbeddingGemma's norms multiply by 1 + w.
TensorRules embedding_gemma_tensors(Transform norms) {
  TensorRules rules = gemma_norm_tensors(norms);
  rules.insert({{"layers.#.ple_block.per_layer_input_gate.weight", {"blk.#.inp_gate.weight"}},
                {"layers.#.ple_block.per_layer_projection.weight", {"blk.#.proj.weight"}},
                {"layers.#.ple_block.post_per_layer_input_norm.weight", {"blk.#.post_norm.weight", norms}},
                {"ple.per_layer_model_projection.weight", {"per_layer_model_proj.weight"}},
                {"ple.per_layer_projection_norm.weight", {"per_layer_proj_norm.weight", norms}},
                {"embedding_projection.weight", {"output.weight"}}});
  return rules;
}

Metadata::Entries first_embedding_keys(const TextConfig& config, int64_t layers) {
  const int64_t head_size = config.size("head_dim", 256);
  if (config.size("query_pre_attn_scalar", 256) != head_size)
    config.refuse("query_pre_attn_scalar", "other than head_dim");
  if (config.contains("attn_logit_softcapping")) config.refuse("attn_logit_softcapping", "a number");
  config.require_rope("rope_scaling", "default");
  return {{"context_length", config.size("max_position_embeddings", 131072)},
          {"embedding_length", config.size("hidden_size", 2304)},
          {"feed_forward_length", config.size("intermediate_size", 9216)},
          {"attention.head_count", config.size("num_attention_heads", 8)},
          {"attention.head_count_kv", config.size("num_key_value_heads", 4)},
          {"attention.key_length", head_size},
          {"attention.sliding_window", config.size("sliding_window", 4096)},
          {"attention.sliding_window_pattern",
           config.layers_of_type("sliding_attention", layers, config.size("sliding_window_pattern", 6))}};
}

Metadata::Entries second_embedding_keys(const TextConfig& config, int64_t layers) {
  Metadata::Integers local =
      config.layers_of_type("sliding_attention", layers, config.size("sliding_window_pattern", 6));
  local.back() = 0;
  const int64_t local_size = config.size("head_dim", 256);
  GemmaHeads heads{.sizes = Metadata::Integers(layers, local_size),
                   .counts = Metadata::Integers(layers, config.size("num_key_value_heads", 2))};
  for (int64_t layer = 0; layer < layers && !config.contains("per_layer_config"); ++layer) {
    if (local[layer] != 0) continue;
    heads.sizes[layer] = config.size("global_head_dim", 512);
    heads.counts[layer] = config.size("num_global_key_value_heads", 1);
  }
  apply_per_layer_config(config, heads);
  return {{"context_length", config.size("max_position_embeddings", 262144)},
          {"embedding_length", config.size("hidden_size", 512)},
          {"embedding_length_per_layer_input", config.size("hidden_size_per_layer_input", 512)},
          {"feed_forward_length", config.size("intermediate_size", 2048)},
          {"attention.head_count", config.size("num_attention_heads", 4)},
          {"attention.head_count_kv", heads.counts},
          {"attention.key_length", heads.sizes.back()},
          {"attention.key_length_swa", local_size},
          {"attention.sliding_window", 2 * config.size("sliding_window", 512)},  // which is a radius there
          {"attention.sliding_window_pattern", local}};
}

}  // namespace

std::optional<SnapshotTranslation> translate_embedding_gemma(std::string_view type, const Metadata& file,
                                                             CheckpointPart /*part*/) {
  const bool is_second = type == "embedding_gemma2";
  // Without the key, it is Gemma 3's model for chat.
  if (!is_second && (type != "gemma3" || !file.get("use_bidirectional_attention", false))) return std::nullopt;
  const TextConfig config(file);
  config.require("hidden_activation", "gelu_pytorch_tanh");
  config.require_off("attention_bias");
  const int64_t layers = config.layers(is_second ? 24 : 26);
  Metadata::Entries keys = is_second ? second_embedding_keys(config, layers) : first_embedding_keys(config, layers);
  const auto base = [&](const std::string& kind, const char* older_key, float usual) {
    config.require_rope("rope_parameters." + kind, "default");
    return config.get("rope_parameters." + kind + ".rope_theta", config.get(older_key, usual));
  };
  keys.insert({{"block_count", layers},
               {"attention.layer_norm_rms_epsilon", config.get("rms_norm_eps", 1e-6F)},
               {"rope.freq_base", base("full_attention", "rope_theta", 1e6F)},
               {"rope.freq_base_swa", base("sliding_attention", "rope_local_base_freq", 1e4F)}});
  return SnapshotTranslation{.architecture = is_second ? kEmbeddingGemma2 : kEmbeddingGemma,
                             .keys = std::move(keys),
                             .tied_output = true,
                             .tensors = embedding_gemma_tensors(is_second ? Transform::to_floats : Transform::add_one),
                             .finish = add_sentence_modules};
}

void normalise_embedding_gemma(Checkpoint& checkpoint) {
  // The first files do not say.
  const std::string key = checkpoint.architecture() + ".rope.freq_base_swa";
  checkpoint.metadata.set(key, checkpoint.metadata.get(key, 1e4F));
}

}  // namespace weir

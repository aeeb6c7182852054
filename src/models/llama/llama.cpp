// Llama as SmolLM2 uses it: RoPE over whole heads, no biases, no window and no experts.
#include "models/llama/llama.h"

#include <cmath>
#include <vector>

#include "models/attention.h"

namespace weir {
namespace {

struct LlamaLayer {
  Norm attention_norm;
  Attention attention;
  Norm feed_forward_norm;
  FeedForward feed_forward;
};

void refuse_other_llamas(const Binder& binder) {
  const Settings& settings = binder.settings();
  if (settings.count("expert_count", kMostExperts) > 0)
    settings.refuse("expert_count", "is set, and Llama with experts (Mixtral) is not supported");
  if (settings.count("attention.sliding_window", kLongestContext) > 0)
    settings.refuse("attention.sliding_window", "is set, and Llama with a sliding window (Mistral) is not supported");
  if (binder.has("rope_freqs.weight"))
    binder.refuse("rope_freqs.weight", "rescales RoPE as Llama 3.1 and later do, which is not supported");
  for (const char* const bias : {"blk.0.attn_q.bias", "blk.0.ffn_gate.bias"})
    if (binder.has(bias)) binder.refuse(bias, "is present, and Llama with biases is not supported");
}

int llama_head_size(const Binder& binder, int heads) {
  const Settings& settings = binder.settings();
  if (settings.has("attention.key_length")) return settings.head_size("attention.key_length");
  settings.expect_divisor("attention.head_count", heads, binder.width());
  return settings.head_size("attention.head_count", binder.width() / heads);
}

class Llama final : public Layers {
 public:
  Llama(Binder& binder, StateSpec& state) {
    refuse_other_llamas(binder);
    const Settings& settings = binder.settings();
    const int layers = settings.integer("block_count", {1, kMostLayers});
    const int hidden = settings.integer("feed_forward_length");
    const int heads = settings.integer("attention.head_count", {1, kMostHeads});
    const int head_size = llama_head_size(binder, heads);
    settings.expect("attention.value_length", head_size);
    settings.expect("rope.dimension_count", head_size);

    const RopeScaling scaling = RopeScaling::read(settings);
    AttentionShape shape{
        .heads = heads,
        .key_value_heads =
            settings.has("attention.head_count_kv") ? settings.integer("attention.head_count_kv", {1, heads}) : heads,
        .rotary =
            Rotary{binder.constant(rotary_frequencies(settings, "rope.freq_base", head_size, scaling), head_size / 2),
                   {head_size, binder.flag(kSplitRotaryPairs) ? head_size / 2 : 1},
                   scaling.magnitude},
        .scale = 1 / std::sqrt(static_cast<float>(head_size))};
    for (int index = 0; index < layers; ++index) {
      const std::string block = block_name(index);
      shape.writes_last_state = index == layers - 1;
      layers_.push_back({.attention_norm = binder.norm(block + "attn_norm.weight"),
                         .attention = Attention(binder, block, shape, state),
                         .feed_forward_norm = binder.norm(block + "ffn_norm.weight"),
                         .feed_forward = binder.feed_forward(block, hidden, Activation::silu)});
    }
  }

  void run(Pass& pass) const override {
    Backend& ops = pass.ops;
    for (const LlamaLayer& layer : layers_) {
      const Tensor attended = layer.attention.run(pass, ops.norm(pass.x, layer.attention_norm));
      ops.add(pass.x, attended);
      ops.add(pass.x, ops.feed_forward(ops.norm(pass.x, layer.feed_forward_norm), layer.feed_forward));
    }
  }

 private:
  std::vector<LlamaLayer> layers_;
};

Stack bind_llama(Binder& binder, StateSpec& state) {
  // What SmolLM2's model card suggests.
  return {.sampling = {.temperature = 0.2F, .top_p = 0.9F}, .layers = std::make_unique<Llama>(binder, state)};
}

TensorRules llama_tensors() {
  using enum Transform;
  return {{"norm.weight", {"output_norm.weight", to_floats}},
          {"layers.#.input_layernorm.weight", {"blk.#.attn_norm.weight", to_floats}},
          {"layers.#.post_attention_layernorm.weight", {"blk.#.ffn_norm.weight", to_floats}}};
}

std::optional<SnapshotTranslation> translate_llama(std::string_view type, const Metadata& file,
                                                   CheckpointPart /*part*/) {
  if (type != "llama" && type != "idefics3" && type != "smolvlm") return std::nullopt;
  const TextConfig config(file);
  if (type != "llama") config.require("model_type", "llama");
  config.require("hidden_act", "silu");
  config.require_off("attention_bias");
  config.require_off("mlp_bias");
  const std::string rope = config.rope_key();
  if (const float fraction = config.rope_fraction(rope, 1); fraction != 1)
    config.refuse("partial_rotary_factor", std::to_string(fraction));

  const int64_t width = config.size("hidden_size", 4096);
  const int64_t heads = config.size("num_attention_heads", 32);
  const int64_t head_size = config.size("head_dim", width / heads);
  SnapshotTranslation translation{
      .architecture = "llama",
      .keys = {{"block_count", config.layers(32)},
               {"context_length", config.size("max_position_embeddings", 2048)},
               {"embedding_length", width},
               {"feed_forward_length", config.size("intermediate_size", 11008)},
               {"vocab_size", config.size("vocab_size", 32000)},
               {"attention.head_count", heads},
               {"attention.head_count_kv", config.size("num_key_value_heads", heads)},
               {"attention.key_length", head_size},
               {"attention.value_length", head_size},
               {"attention.layer_norm_rms_epsilon", config.get("rms_norm_eps", 1e-6F)},
               {"rope.dimension_count", head_size},
               {"rope.freq_base", config.rope_base(rope)}},
      .flags = {kSplitRotaryPairs},
      .tied_output = config.tied_output(false),
      .tensors = llama_tensors(),
  };
  translation.keys.merge(config.rope_scaling(rope, config.size("max_position_embeddings", 2048)));
  return translation;
}

}  // namespace

Family llama_family() {
  return {{.title = "SmolLM2, SmolVLM",
           .architectures = {"llama"},
           .translate = translate_llama,
           .tensors = llama_tensors(),
           .keys = {"attention.sliding_window"},
           .permutes_rotary_pairs = true},
          bind_llama,
          spell_smolvlm_towers,
          bind_smolvlm_towers};
}

}  // namespace weir

// EmbeddingGemma has Gemma 3's layers. EmbeddingGemma 2 has Gemma 4's: normed values, unscaled scores, wider global
// heads, and an input for each layer, which here is only a projection of the embedding.
#include <cmath>

#include "models/encoders/encoder_files.h"
#include "models/family.h"
#include "models/rotary.h"

namespace weir {
namespace {

struct EmbeddingLayer {
  struct OwnInput {
    std::unique_ptr<Matrix> source, gate, projection;
    Norm norm;
  };

  bool is_local;
  int head_size;
  Norm attention_norm, query_norm, key_norm, post_attention_norm, feed_forward_norm, post_feed_forward_norm;
  std::unique_ptr<Matrix> query, key, value, output;
  FeedForward feed_forward;
  std::optional<OwnInput> own_input = {};
  float scale = 1;
};

std::vector<bool> local_embedding_layers(const Settings& settings, int layers) {
  const char* const key = "attention.sliding_window_pattern";
  if (settings.list(key).size() > 1 || layers == 1)
    return settings.has(key) ? settings.flags(key, layers) : std::vector{true};
  const int period = settings.integer_or(key, 6);
  std::vector<bool> local(layers);
  for (int layer = 0; layer < layers; ++layer) local[layer] = (layer + 1) % period != 0;
  return local;
}

class EmbeddingGemma {
 public:
  explicit EmbeddingGemma(Binder& binder)
      : is_second_(binder.architecture() == kEmbeddingGemma2),
        width_(binder.width()),
        radius_(binder.settings().integer("attention.sliding_window", {2, kLongestContext}) / 2),
        words_(binder.table("token_embd.weight", width_)),
        final_norm_(binder.norm("output_norm.weight")) {
    const Settings& settings = binder.settings();
    const int layers = settings.integer("block_count", {1, kMostLayers});
    const std::vector<bool> local = local_embedding_layers(settings, layers);
    const std::vector<int> key_heads = settings.integers("attention.head_count_kv", layers, {1, kMostHeads});
    const int global_size = settings.head_size("attention.key_length");
    const int local_size = is_second_ ? settings.head_size("attention.key_length_swa") : global_size;
    if (RopeScaling::read(settings).factor != 1) settings.refuse("rope.scaling.factor", "is not supported");
    frequencies_[0] = binder.constant(rotary_frequencies(settings, "rope.freq_base", global_size, {}), global_size / 2);
    frequencies_[1] =
        binder.constant(rotary_frequencies(settings, "rope.freq_base_swa", local_size, {}), local_size / 2);
    for (int index = 0; index < layers; ++index) {
      layers_.push_back(
          bind_layer(binder, index, local[index], local[index] ? local_size : global_size, key_heads[index]));
      if (is_second_) bind_own_input(binder, index, layers);
    }
  }

  Tensor run(EncoderPass& pass) const {
    Backend& ops = pass.ops;
    const float root = std::sqrt(static_cast<float>(width_));
    const Tensor x = ops.embed(*words_, pass.rows.tokens, root);
    const Tensor unscaled = is_second_ ? ops.embed(*words_, pass.rows.tokens, 1) : Tensor();
    const Tensor rotations[]{ops.rotation(frequencies_[0], pass.places), ops.rotation(frequencies_[1], pass.places)};
    for (const EmbeddingLayer& layer : layers_) {
      const Tensor attended = attend(pass, layer, ops.norm(x, layer.attention_norm), rotations[layer.is_local ? 1 : 0]);
      ops.add_normed(x, ops.multiply(attended, *layer.output), layer.post_attention_norm);
      ops.add_normed(x, ops.feed_forward(ops.norm(x, layer.feed_forward_norm), layer.feed_forward),
                     layer.post_feed_forward_norm);
      if (const auto& own = layer.own_input) {
        const Tensor input = ops.norm(ops.multiply(unscaled, *own->source), own_input_norm_);
        ops.gate(input, ops.multiply(x, *own->gate), Activation::gelu);
        ops.add_normed(x, ops.multiply(input, *own->projection), own->norm);
        ops.scale(x, layer.scale);
      }
    }
    return ops.norm(x, final_norm_);
  }

 private:
  EmbeddingLayer bind_layer(Binder& binder, int index, bool is_local, int head_size, int key_heads) const {
    const Settings& settings = binder.settings();
    const std::string block = block_name(index);
    const int heads = settings.integer("attention.head_count", {1, kMostHeads});
    settings.expect_divisor("attention.head_count_kv", key_heads, heads);
    return {is_local,
            head_size,
            binder.norm(block + "attn_norm.weight"),
            binder.norm(block + "attn_q_norm.weight", head_size),
            binder.norm(block + "attn_k_norm.weight", head_size),
            binder.norm(block + "post_attention_norm.weight"),
            binder.norm(block + "ffn_norm.weight"),
            binder.norm(block + "post_ffw_norm.weight"),
            binder.matrix(block + "attn_q.weight", heads * head_size, width_),
            binder.matrix(block + "attn_k.weight", key_heads * head_size, width_),
            binder.matrix(block + "attn_v.weight", key_heads * head_size, width_),
            binder.matrix(block + "attn_output.weight", width_, heads * head_size),
            binder.feed_forward(block, settings.integer("feed_forward_length"), Activation::gelu)};
  }

  void bind_own_input(Binder& binder, int index, int layers) {
    const std::string block = block_name(index);
    const int size = binder.settings().integer("embedding_length_per_layer_input");
    own_input_norm_ = binder.norm("per_layer_proj_norm.weight", size);
    layers_.back().own_input = EmbeddingLayer::OwnInput{
        binder.matrix_rows("per_layer_model_proj.weight", layers * size, width_, index * size, size),
        binder.matrix(block + "inp_gate.weight", size, width_), binder.matrix(block + "proj.weight", width_, size),
        binder.norm(block + "post_norm.weight")};
    layers_.back().scale = binder.values(block + "layer_output_scale.weight", 1, 1).front();
  }

  Tensor attend(EncoderPass& pass, const EmbeddingLayer& layer, const Tensor& x, const Tensor& rotation) const {
    Backend& ops = pass.ops;
    const int size = layer.head_size;
    const auto normed = [&](const Tensor& heads, const Norm& norm) {
      return ops.norm(heads.with_columns(size), norm).with_columns(heads.columns);
    };
    const Matrix* const matrices[]{layer.query.get(), layer.key.get(), layer.value.get()};
    const std::vector<Tensor> projected = ops.project(x, matrices);
    const Tensor queries = normed(projected[0], layer.query_norm);
    const Tensor keys = normed(projected[1], layer.key_norm);
    const Tensor values = is_second_ ? normed(projected[2], {Tensor(), final_norm_.epsilon}) : projected[2];
    for (const Tensor& heads : {queries, keys}) ops.rotate(heads, rotation, {size, size / 2});
    return pass.attend(queries, keys, values, size, is_second_ ? 1 : 1 / std::sqrt(static_cast<float>(size)),
                       layer.is_local ? std::optional(radius_) : std::nullopt);
  }

  bool is_second_;
  int width_;
  int radius_;
  std::unique_ptr<Table> words_;
  Norm final_norm_;
  Norm own_input_norm_;
  Tensor frequencies_[2];  // global, then local
  std::vector<EmbeddingLayer> layers_;
};

EncoderLayers bind_embedding_gemma(Binder& binder, Backend& /*backend*/) {
  return [gemma = std::make_shared<EmbeddingGemma>(binder)](EncoderPass& pass) { return gemma->run(pass); };
}

}  // namespace

Family embedding_gemma_family() {
  return {{.title = "EmbeddingGemma",
           .architectures = {kEmbeddingGemma, kEmbeddingGemma2},
           .translate = translate_embedding_gemma,
           .keys = {"attention.causal", "attention.sliding_window", "attention.sliding_window_pattern",
                    "attention.key_length_swa", "attention.value_length_swa", "attention.shared_kv_layers",
                    "rope.dimension_count_swa", "rope.freq_base_swa"},
           .activation = "gelu_pytorch_tanh",
           .normalise = normalise_embedding_gemma},
          nullptr,
          nullptr,
          nullptr,
          bind_embedding_gemma};
}

}  // namespace weir

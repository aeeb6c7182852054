// Gemma 4's text stack: local layers with a window and global layers with wider heads. Its sizes add per-layer
// embeddings and borrowed caches (E2B, E4B), keys that serve as values (12B and up), and experts beside the
// feed-forward (26B-A4B).
#include "models/gemma4/gemma4.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "models/attention.h"

namespace weir {
namespace {

struct GemmaExperts {
  Norm dense_output_norm;
  Norm router_norm;
  std::unique_ptr<Matrix> router;
  Norm input_norm;
  FeedForward weights;
  RoutingOptions routing;
  Norm output_norm;
};

// Layers make their embeddings together, in two spans: those that every row passes, and those that only wanted rows do.
struct LayerEmbedding {
  std::unique_ptr<Matrix> span_projection;  // [layers in the span * size, width], in the first layer of a span only
  int table_column = 0;                     // where this layer's values start in the table
  int span_column = 0;                      // and in its span
  std::unique_ptr<Matrix> gate;             // [size, width]
  std::unique_ptr<Matrix> output;           // [width, size]
  Norm output_norm;
};

struct GemmaLayer {
  Norm attention_norm;
  Attention attention;
  Norm post_attention_norm;
  Norm feed_forward_norm;
  FeedForward feed_forward;
  Norm post_feed_forward_norm;
  float output_scale = 1;
  std::optional<GemmaExperts> experts;
  std::optional<LayerEmbedding> embedding;
};

// Global layers turn only their fastest pairs. A checkpoint says so by dividing the other frequencies by 1e30.
void divide_frequencies(Binder& binder, std::vector<float>& frequencies) {
  constexpr float kStill = 1e20F;
  const std::vector<float> divisors = binder.values("rope_freqs.weight", 1, static_cast<int>(frequencies.size()));
  for (size_t i = 0; i < divisors.size(); ++i) {
    if (divisors[i] < 1)
      binder.refuse("rope_freqs.weight", fmt::format("holds {}, and must be at least 1", divisors[i]));
    frequencies[i] /= divisors[i];
  }
  while (frequencies.size() > 1 && divisors[frequencies.size() - 1] >= kStill) frequencies.pop_back();
}

// What all local layers, or all global layers, have in common.
AttentionShape read_attention_kind(Binder& binder, bool local) {
  const Settings& settings = binder.settings();
  const std::string suffix = local ? "_swa" : "";
  const int head_size = settings.head_size("attention.key_length" + suffix);
  settings.expect("attention.value_length" + suffix, head_size);
  settings.expect("rope.dimension_count" + suffix, head_size);
  const RopeScaling scaling = RopeScaling::read(settings);
  if (scaling.yarn || scaling.magnitude != 1)
    settings.refuse(scaling.yarn ? "rope.scaling.type" : "rope.scaling.attn_factor",
                    "asks for YaRN, and Gemma only takes linear scaling");
  // A window is as long in any context.
  std::vector<float> frequencies =
      rotary_frequencies(settings, "rope.freq_base" + suffix, head_size, local ? RopeScaling() : scaling);
  if (!local) divide_frequencies(binder, frequencies);
  return {
      .heads = settings.integer("attention.head_count", {1, kMostHeads}),
      .rotary = Rotary{binder.constant(frequencies, static_cast<int>(frequencies.size())), {head_size, head_size / 2}},
      .scale = 1,  // the query norm's weights hold it
      .window = local ? settings.integer("attention.sliding_window", {1, kLongestContext}) : 0,
      .head_norms = true,
      .value_norm = true};
}

GemmaExperts bind_experts(Binder& binder, const std::string& block, const ExpertShape& shape) {
  const int width = binder.width();
  std::vector<float> router_scale = binder.values(block + "ffn_gate_inp.scale", 1, width);
  for (float& scale : router_scale) scale /= std::sqrt(static_cast<float>(width));
  return {.dense_output_norm = binder.norm(block + "post_ffw_norm_1.weight"),
          .router_norm = Norm{binder.constant(router_scale, width), binder.epsilon()},
          .router = binder.precise_matrix(block + "ffn_gate_inp.weight", shape.count, width),
          .input_norm = binder.norm(block + "pre_ffw_norm_2.weight"),
          .weights = binder.experts(block, shape, Activation::gelu),
          .routing = RoutingOptions{shape.used, binder.vector(block + "ffn_down_exps.scale", shape.count)},
          .output_norm = binder.norm(block + "post_ffw_norm_2.weight")};
}

LayerEmbedding bind_layer_embedding(Binder& binder, int size, int index, int last_owner, int layers) {
  const std::string block = block_name(index);
  const int span_begin = index < last_owner ? 0 : last_owner;
  const int span_end = index < last_owner ? last_owner : layers;
  LayerEmbedding embedding{.table_column = index * size,
                           .span_column = (index - span_begin) * size,
                           .gate = binder.matrix(block + "inp_gate.weight", size, binder.width()),
                           .output = binder.matrix(block + "proj.weight", binder.width(), size),
                           .output_norm = binder.norm(block + "post_norm.weight")};
  if (index == span_begin) {
    embedding.span_projection = binder.matrix_rows("per_layer_model_proj.weight", layers * size, binder.width(),
                                                   index * size, (span_end - index) * size);
  }
  return embedding;
}

// The cache that an assistant's layer of this shape reads.
CacheSlot find_target_cache(const Settings& settings, const StateSpec& target, const AttentionShape& shape) {
  const std::vector<CacheSlot>& slots = target.cache_slots();
  const bool local = shape.window > 0;
  const char* const kind = local ? "local" : "global";
  const auto last =
      std::find_if(slots.rbegin(), slots.rend(), [&](const CacheSlot& slot) { return (slot.window > 0) == local; });
  if (last == slots.rend())
    settings.refuse("attention.sliding_window_pattern", fmt::format("has a {} layer, but the model has none", kind));
  if (last->layout.heads != shape.key_value_heads || last->layout.head_size != shape.rotary.pairs.head_size) {
    settings.refuse("attention.head_count_kv",
                    fmt::format("asks for {} {} heads of {}, but the model has {} of {}", shape.key_value_heads, kind,
                                shape.rotary.pairs.head_size, last->layout.heads, last->layout.head_size));
  }
  CacheSlot slot = *last;
  slot.window = std::min(slot.window, shape.window);
  if (slot.window == 1) settings.refuse("attention.sliding_window", "leaves the assistant nothing to see");
  return slot;
}

class Gemma4 final : public Layers {
 public:
  Gemma4(Binder& binder, StateSpec& state, bool is_assistant) {
    const Settings& settings = binder.settings();
    const int layers = settings.integer("block_count", {1, kMostLayers});
    const int last_owner = is_assistant ? -1 : layers - 1 - settings.count("attention.shared_kv_layers", layers - 1);
    const std::vector<bool> local = settings.flags("attention.sliding_window_pattern", layers);
    const std::vector<int> key_value_heads = settings.integers("attention.head_count_kv", layers, {1, kMostHeads});
    const std::vector<int> hidden = settings.integers("feed_forward_length", layers);
    const ExpertShape experts = ExpertShape::read(settings);

    embedding_size_ = settings.count("embedding_length_per_layer_input", is_assistant ? 0 : kLargestWidth);
    if (embedding_size_ > 0) {
      if (!binder.has(kLayerEmbeddings))
        binder.refuse(kLayerEmbeddings,
                      fmt::format("is missing; if it has a file of its own, give that to {}", option::kEmbeddingTable));
      embedding_table_ = binder.table(kLayerEmbeddings, layers * embedding_size_);
      embedding_norm_ = binder.norm("per_layer_proj_norm.weight", embedding_size_);
    }

    struct Kind {
      AttentionShape shape;
      std::optional<CacheSlot> last_cache;
    };
    Kind global_kind{read_attention_kind(binder, false)};
    Kind local_kind{read_attention_kind(binder, true)};
    const auto bind_attention = [&](int index, const std::string& block) {
      Kind& kind = local[index] ? local_kind : global_kind;
      AttentionShape shape = kind.shape;
      shape.key_value_heads = key_value_heads[index];
      if (is_assistant) return Attention(binder, block, shape, find_target_cache(settings, state, shape));
      if (index > last_owner) {
        if (!kind.last_cache)
          settings.refuse("attention.shared_kv_layers", fmt::format("leaves layer {} no cache of its kind", index));
        return Attention(binder, block, shape, *kind.last_cache);
      }
      shape.keys_as_values = !local[index] && !binder.has(block + "attn_v.weight");
      shape.writes_last_state = index == last_owner;
      Attention attention(binder, block, shape, state);
      kind.last_cache = attention.cache();
      return attention;
    };

    for (int index = 0; index < layers; ++index) {
      const std::string block = block_name(index);
      GemmaLayer layer{.attention_norm = binder.norm(block + "attn_norm.weight"),
                       .attention = bind_attention(index, block),
                       .post_attention_norm = binder.norm(block + "post_attention_norm.weight"),
                       .feed_forward_norm = binder.norm(block + "ffn_norm.weight"),
                       .feed_forward = binder.feed_forward(block, hidden[index], Activation::gelu),
                       .post_feed_forward_norm = binder.norm(block + "post_ffw_norm.weight"),
                       .output_scale = binder.values(block + "layer_output_scale.weight", 1, 1).front()};
      if (experts.count > 0) layer.experts = bind_experts(binder, block, experts);
      if (embedding_size_ > 0)
        layer.embedding = bind_layer_embedding(binder, embedding_size_, index, last_owner, layers);
      layers_.push_back(std::move(layer));
    }
  }

  void run(Pass& pass) const override {
    Backend& ops = pass.ops;
    Tensor span;
    for (const GemmaLayer& layer : layers_) {
      const Tensor attended = layer.attention.run(pass, ops.norm(pass.x, layer.attention_norm));
      if (pass.x.rows == 0) return;
      ops.add_normed(pass.x, attended, layer.post_attention_norm);
      ops.add_normed(pass.x, feed_forward(ops, layer, pass.x), layer.post_feed_forward_norm);
      if (layer.embedding) add_layer_embedding(pass, *layer.embedding, span);
      ops.scale(pass.x, layer.output_scale);
    }
  }

 private:
  static Tensor feed_forward(Backend& ops, const GemmaLayer& layer, const Tensor& x) {
    Tensor dense = ops.feed_forward(ops.norm(x, layer.feed_forward_norm), layer.feed_forward);
    if (!layer.experts) return dense;
    const GemmaExperts& experts = *layer.experts;
    const Tensor scores = ops.multiply(ops.norm(x, experts.router_norm), *experts.router);
    const Tensor routed = ops.experts(ops.norm(x, experts.input_norm), scores, experts.weights, experts.routing);
    Tensor sum = ops.norm(dense, experts.dense_output_norm);
    ops.add_normed(sum, routed, experts.output_norm);
    return sum;
  }

  void add_layer_embedding(Pass& pass, const LayerEmbedding& embedding, Tensor& span) const {
    Backend& ops = pass.ops;
    if (embedding.span_projection) span = embed_span(pass, *embedding.span_projection, embedding.table_column);
    const Tensor own = span.slice_columns(embedding.span_column, embedding_size_);
    ops.gate(own, ops.multiply(pass.x, *embedding.gate), Activation::gelu);
    ops.add_normed(pass.x, ops.multiply(own, *embedding.output), embedding.output_norm);
  }

  // -> [rows, projection.rows]
  Tensor embed_span(Pass& pass, const Matrix& projection, int table_column) const {
    Backend& ops = pass.ops;
    // The reference multiplies the embedding by sqrt(width), and divides its projection by the same.
    const Tensor projected = ops.multiply(pass.embed(1), projection);
    Tensor span = ops.norm(projected.with_columns(embedding_size_), embedding_norm_).with_columns(projection.rows);
    const Tensor stored =
        ops.embed_updated(*embedding_table_, pass.tokens(), std::sqrt(static_cast<float>(embedding_size_)));
    ops.add(span, stored.slice_columns(table_column, projection.rows));
    ops.scale(span, 1 / std::numbers::sqrt2_v<float>);
    return span;
  }

  std::vector<GemmaLayer> layers_;
  int embedding_size_ = 0;  // of one layer; 0 for none
  std::unique_ptr<Table> embedding_table_;
  Norm embedding_norm_;
};

Stack bind_gemma4(Binder& binder, StateSpec& state) {
  const Settings& settings = binder.settings();
  const char* const cap = "final_logit_softcapping";
  return {.sampling = {.temperature = 1, .top_p = 0.95F, .top_k = 64},
          .embedding_scale = std::sqrt(static_cast<float>(binder.width())),
          .logit_cap = settings.number(cap, 0) == 0 ? 0 : settings.positive(cap),
          .layers = std::make_unique<Gemma4>(binder, state, false),
          .head_architecture = kGemmaAssistant,
          .bind_head = bind_gemma4_assistant};
}

void bind_gemma4_towers(TowerBinder& binder, Towers& towers) {
  towers.vision = bind_gemma4_vision(binder);
  towers.audio = bind_gemma4_audio(binder);
}

}  // namespace

std::unique_ptr<Layers> bind_gemma4_assistant_layers(Binder& binder, StateSpec& target) {
  return std::make_unique<Gemma4>(binder, target, true);
}

Family gemma4_family() { return {gemma4_files(), bind_gemma4, spell_gemma4_towers, bind_gemma4_towers}; }

}  // namespace weir

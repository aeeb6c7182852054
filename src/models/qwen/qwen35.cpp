// Qwen3.5 to Qwen3.8: Gated DeltaNet layers with gated attention among them, each followed by a feed-forward network
// or by experts. Qwen4 adds residual streams, an index for attention, and n-grams. The checkpoint's norm weights
// already include the 1 that the reference adds to them.
#include "models/qwen/qwen35.h"

#include <fmt/core.h>

#include <cmath>
#include <utility>
#include <variant>
#include <vector>

#include "models/attention.h"
#include "models/qwen/delta_net.h"
#include "models/qwen/ngrams.h"
#include "models/qwen/residual.h"

namespace weir {
namespace {

constexpr int kMostIndexHeads = 64;

struct QwenExperts {
  std::unique_ptr<Matrix> router;
  std::unique_ptr<Matrix> shared_gate;  // [1, width]
  FeedForward weights;
  RoutingOptions routing;
};

struct QwenLayer {
  Residual mixer_residual;
  std::variant<Attention, GatedDeltaNet> mixer;
  Residual feed_forward_residual;
  FeedForward feed_forward;  // beside experts, the shared one
  std::optional<QwenExperts> experts;
};

// For each block, whether it is DeltaNet.
std::vector<bool> read_recurrent_layers(const Settings& settings, int blocks) {
  if (settings.has("attention.recurrent_layers")) return settings.flags("attention.recurrent_layers", blocks);
  const int interval = settings.has("full_attention_interval") ? settings.integer("full_attention_interval") : 4;
  std::vector<bool> recurrent(blocks);
  for (int index = 0; index < blocks; ++index) recurrent[index] = (index + 1) % interval != 0;
  return recurrent;
}

// All but what differs from layer to layer.
AttentionShape read_gated_attention(Binder& binder) {
  const Settings& settings = binder.settings();
  const int head_size = settings.head_size("attention.key_length");
  settings.expect("attention.value_length", head_size);
  // For text, the sections of multimodal RoPE all hold the same position, which makes it plain RoPE.
  const int turned = settings.integer("rope.dimension_count", {2, head_size});
  if (turned % 2 != 0) settings.refuse("rope.dimension_count", fmt::format("is {}, and must be even", turned));
  if (settings.has("rope.dimension_sections") &&
      settings.integers("rope.dimension_sections", 4, {0, kLargestWidth}).back() != 0)
    settings.refuse("rope.dimension_sections", "has a fourth section, which is not supported");
  const RopeScaling scaling = RopeScaling::read(settings);
  return {.heads = settings.integer("attention.head_count", {1, kMostHeads}),
          .rotary = Rotary{binder.constant(rotary_frequencies(settings, "rope.freq_base", turned, scaling), turned / 2),
                           {head_size, turned / 2},
                           scaling.magnitude},
          .scale = 1 / std::sqrt(static_cast<float>(head_size)),
          .head_norms = true,
          .gated = true};
}

// For each block.
std::vector<IndexShape> read_indexes(const Settings& settings, int blocks) {
  std::vector<IndexShape> shapes(blocks);
  const char* const key = "attention.compress_ratios";
  if (!settings.has(key)) return shapes;
  const std::vector<int> ratios = settings.integers(key, blocks, {0, kLargestWidth});
  for (int index = 0; index < blocks; ++index) {
    if (ratios[index] == 0) continue;
    if (ratios[index] != kBlockTokens)
      settings.refuse(key, fmt::format("has {}, and only 0 and {} are supported", ratios[index], kBlockTokens));
    shapes[index] = {.heads = settings.integer("attention.indexer.head_count", {1, kMostIndexHeads}),
                     .size = settings.head_size("attention.indexer.key_length"),
                     .blocks = settings.integer("attention.indexer.top_k", {kBlockTokens}) / kBlockTokens};
  }
  return shapes;
}

void bind_feed_forward(Binder& binder, const std::string& block, QwenLayer& layer) {
  const Settings& settings = binder.settings();
  // Despite its name, that norm comes before the feed-forward network.
  layer.feed_forward_residual = Residual::of_block(binder, block + "post_attention_norm", block + "hc_ffn_");
  const ExpertShape experts = ExpertShape::read(settings);
  if (experts.count == 0) {
    layer.feed_forward = binder.feed_forward(block, settings.integer("feed_forward_length"), Activation::silu);
    return;
  }
  const int shared_hidden = settings.integer("expert_shared_feed_forward_length");
  layer.feed_forward = binder.feed_forward(block, shared_hidden, Activation::silu, "_shexp");
  layer.experts =
      QwenExperts{.router = binder.precise_matrix(block + "ffn_gate_inp.weight", experts.count, binder.width()),
                  .shared_gate = binder.precise_matrix(block + "ffn_gate_inp_shexp.weight", 1, binder.width()),
                  .weights = binder.experts(block, experts, Activation::silu),
                  .routing = {.experts_used = experts.used}};
}

class Qwen35 final : public Layers {
 public:
  Qwen35(Binder& binder, StateSpec& state, bool is_head)
      : is_head_(is_head), streams_(count_streams(binder.settings())) {
    const Settings& settings = binder.settings();
    const int blocks = settings.integer("block_count", {1, kMostLayers});
    const int layers = blocks - settings.count("nextn_predict_layers", blocks - 1);
    for (int index = layers; index < blocks; ++index) binder.skip(block_name(index));
    binder.skip("mtp.");

    const std::vector<bool> recurrent = read_recurrent_layers(settings, blocks);
    const std::vector<int> key_value_heads = settings.integers("attention.head_count_kv", blocks, {1, kMostHeads});
    AttentionShape shape = read_gated_attention(binder);
    shape.hides_first = is_head;
    const std::vector<IndexShape> indexes = read_indexes(settings, blocks);
    if (!is_head && !settings.list("ple.layers").empty()) ngrams_.emplace(binder, layers, state);
    for (int index = 0; index < layers; ++index) {
      const std::string block = block_name(index);
      // A draft head's cache follows from the output of every row.
      const bool last = index == layers - 1 && !binder.has_draft_head();
      shape.key_value_heads = key_value_heads[index];
      shape.writes_last_state = last;
      shape.index = indexes[index];
      using Mixer = decltype(QwenLayer::mixer);
      QwenLayer layer{.mixer_residual = Residual::of_block(binder, block + "attn_norm", block + "hc_attn_"),
                      .mixer = recurrent[index] ? Mixer(GatedDeltaNet(binder, block, last, state))
                                                : Mixer(Attention(binder, block, shape, state))};
      bind_feed_forward(binder, block, layer);
      layers_.push_back(std::move(layer));
    }
    binder.begin_wanted_rows();
  }

  void run(Pass& pass) const override {
    Backend& ops = pass.ops;
    // The disk finds their rows while the layers before them run.
    const std::vector<int64_t> ngram_rows = ngrams_ ? ngrams_->announce(pass) : std::vector<int64_t>();
    // A draft head brings its streams along.
    if (!is_head_) pass.x = repeat_for_streams(ops, pass.x, streams_);
    for (const QwenLayer& layer : layers_) {
      if (ngrams_ && &layer == &layers_[ngrams_->layer()]) ngrams_->add(pass, ngram_rows);
      layer.mixer_residual.around(pass, [&](const Tensor& input) {
        return std::visit([&](const auto& mixer) { return mixer.run(pass, input); }, layer.mixer);
      });
      layer.feed_forward_residual.around(pass, [&](const Tensor& input) { return feed_forward(ops, layer, input); });
    }
  }

 private:
  static Tensor feed_forward(Backend& ops, const QwenLayer& layer, const Tensor& input) {
    Tensor output = ops.feed_forward(input, layer.feed_forward);
    if (!layer.experts) return output;
    const QwenExperts& experts = *layer.experts;
    const Matrix* const matrices[]{experts.router.get(), experts.shared_gate.get()};
    const std::vector<Tensor> scores = ops.project(input, matrices);
    ops.gate(output, scores[1], Activation::sigmoid);
    ops.add(output, ops.experts(input, scores[0], experts.weights, experts.routing));
    return output;
  }

  bool is_head_;
  int streams_;
  std::optional<Ngrams> ngrams_;
  std::vector<QwenLayer> layers_;
};

Stack bind_qwen35(Binder& binder, StateSpec& state) {
  Stack stack{.sampling = {.temperature = 1, .top_p = 0.95F, .top_k = 20},
              .streams = count_streams(binder.settings()),
              .layers = std::make_unique<Qwen35>(binder, state, false),
              .head_architecture = binder.architecture(),
              .bind_head = bind_qwen35_head};
  if (stack.streams > 1) {
    const auto mixer = std::make_shared<Residual>(Residual::last(binder, "output_norm", "output_hc_"));
    stack.last_mixer = [mixer](Backend& ops, const Tensor& streams) { return mixer->read(ops, streams); };
  }
  return stack;
}

}  // namespace

std::unique_ptr<Layers> bind_qwen35_head_layers(Binder& binder, StateSpec& state) {
  return std::make_unique<Qwen35>(binder, state, true);
}

Family qwen35_family() { return {qwen35_files(), bind_qwen35, spell_qwen35_towers, bind_qwen35_towers}; }

Family qwen4_family() { return {qwen4_files(), bind_qwen35, spell_qwen35_towers, bind_qwen35_towers}; }

}  // namespace weir

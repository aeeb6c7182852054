// Qwen3.5 to Qwen3.8: Gated DeltaNet layers with gated attention among them, each followed by a feed-forward network
// or by experts. The checkpoint's norm weights already include the 1 that the reference adds to them.
#include "models/qwen/qwen35.h"

#include <fmt/core.h>

#include <cmath>
#include <utility>
#include <variant>
#include <vector>

#include "models/attention.h"

namespace weir {
namespace {

RecurrentLayout read_recurrent_layout(const Settings& settings) {
  const int value_heads = settings.integer("ssm.time_step_rank", {1, kMostHeads});
  const int key_heads = settings.integer("ssm.group_count", {1, kMostHeads});
  settings.expect_divisor("ssm.group_count", key_heads, value_heads);
  const int values = settings.integer("ssm.inner_size");
  settings.expect_divisor("ssm.time_step_rank", value_heads, values);
  return {.key_heads = key_heads,
          .value_heads = value_heads,
          .key_size = settings.head_size("ssm.state_size"),
          .value_size = settings.head_size("ssm.inner_size", values / value_heads),
          .taps = settings.integer("ssm.conv_kernel", {2, kMostTaps})};
}

// [channels, taps] -> [taps, channels]
Tensor bind_convolution(Binder& binder, const std::string& name, const RecurrentLayout& layout) {
  const size_t channels = layout.channels();
  const size_t taps = layout.taps;
  const std::vector<float> stored = binder.values(name, layout.channels(), layout.taps);
  std::vector<float> transposed(stored.size());
  for (size_t channel = 0; channel < channels; ++channel)
    for (size_t tap = 0; tap < taps; ++tap) transposed[tap * channels + channel] = stored[channel * taps + tap];
  return binder.constant(transposed, layout.channels());
}

// The only layer that declares recurrent state, and the only one that reads it.
class GatedDeltaNet {
 public:
  GatedDeltaNet(Binder& binder, const std::string& block, bool writes_last_state, StateSpec& state)
      : slot_(state.add_recurrent(read_recurrent_layout(binder.settings()))), writes_last_state_(writes_last_state) {
    const RecurrentLayout& layout = slot_.layout;
    const int values = layout.value_heads * layout.value_size;
    mixed_ = binder.matrix(block + "attn_qkv.weight", layout.channels(), binder.width());
    gate_ = binder.matrix(block + "attn_gate.weight", values, binder.width());
    decay_ = binder.precise_matrix(block + "ssm_alpha.weight", layout.value_heads, binder.width());
    strength_ = binder.precise_matrix(block + "ssm_beta.weight", layout.value_heads, binder.width());
    weights_ = {.convolution = bind_convolution(binder, block + "ssm_conv1d.weight", layout),
                .decay_rate = binder.vector(block + "ssm_a", layout.value_heads),
                .decay_bias = binder.vector(block + "ssm_dt.bias", layout.value_heads),
                .output_norm = binder.norm(block + "ssm_norm.weight", layout.value_size),
                .tiled_heads = !binder.flag(kGroupedValueHeads)};
    if (writes_last_state) binder.begin_wanted_rows();
    output_ = binder.matrix(block + "ssm_out.weight", binder.width(), values);
  }

  // `input` is [rows, width] -> [rows left in the pass, width]
  Tensor run(Pass& pass, const Tensor& input) const {
    const std::vector<RecurrentRun> runs = pass.recurrent(slot_);
    const Matrix* const matrices[]{mixed_.get(), gate_.get(), decay_.get(), strength_.get()};
    const std::vector<Tensor> projected = pass.ops.project(input, matrices);
    const DeltaNetInputs inputs{projected[0], projected[1], projected[2], projected[3]};
    const Tensor recalled = pass.ops.delta_net(inputs, weights_, {slot_.layout, slot_.offset, runs});
    for (DraftedRun& drafted : pass.drafted()) log_inputs(pass.ops, inputs, runs[drafted.sequence], drafted);
    return pass.ops.multiply(writes_last_state_ ? pass.keep_wanted_rows(recalled) : recalled, *output_);
  }

 private:
  // The state before the step is intact, so the tokens that stay can be played on it again. Their inputs are a
  // sixtieth of its size each.
  void log_inputs(Backend& ops, const DeltaNetInputs& inputs, const RecurrentRun& run, DraftedRun& drafted) const {
    const auto copy = [&](const Tensor& all) {
      const Tensor own = all.slice_rows(drafted.first_row, run.rows);
      return ops.join_rows({&own, 1});
    };
    const DeltaNetInputs log{copy(inputs.mixed), Tensor(), copy(inputs.decay), copy(inputs.strength)};
    drafted.retractions.emplace_back([this, &ops, log, run](int kept) {
      const RecurrentRun shorter{kept, run.before, run.after};
      ops.delta_net(
          {log.mixed.slice_rows(0, kept), Tensor(), log.decay.slice_rows(0, kept), log.strength.slice_rows(0, kept)},
          weights_, {slot_.layout, slot_.offset, {&shorter, 1}});
    });
  }

  RecurrentSlot slot_;
  bool writes_last_state_;
  std::unique_ptr<Matrix> mixed_;
  std::unique_ptr<Matrix> gate_;
  std::unique_ptr<Matrix> decay_;
  std::unique_ptr<Matrix> strength_;
  DeltaNetWeights weights_;
  std::unique_ptr<Matrix> output_;
};

struct QwenExperts {
  std::unique_ptr<Matrix> router;
  std::unique_ptr<Matrix> shared_gate;  // [1, width]
  FeedForward weights;
  RoutingOptions routing;
};

struct QwenLayer {
  Norm mixer_norm;
  std::variant<Attention, GatedDeltaNet> mixer;
  Norm feed_forward_norm;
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

void bind_feed_forward(Binder& binder, const std::string& block, QwenLayer& layer) {
  const Settings& settings = binder.settings();
  // Despite its name, this norm comes before the feed-forward network.
  layer.feed_forward_norm = binder.norm(block + "post_attention_norm.weight");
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
  Qwen35(Binder& binder, StateSpec& state, bool is_head) {
    const Settings& settings = binder.settings();
    const int blocks = settings.integer("block_count", {1, kMostLayers});
    const int layers = blocks - settings.count("nextn_predict_layers", blocks - 1);
    for (int index = layers; index < blocks; ++index) binder.skip(block_name(index));
    binder.skip("mtp.");

    const std::vector<bool> recurrent = read_recurrent_layers(settings, blocks);
    const std::vector<int> key_value_heads = settings.integers("attention.head_count_kv", blocks, {1, kMostHeads});
    AttentionShape shape = read_gated_attention(binder);
    shape.hides_first = is_head;
    for (int index = 0; index < layers; ++index) {
      const std::string block = block_name(index);
      // A draft head's cache follows from the output of every row.
      const bool last = index == layers - 1 && !binder.has_draft_head();
      shape.key_value_heads = key_value_heads[index];
      shape.writes_last_state = last;
      using Mixer = decltype(QwenLayer::mixer);
      QwenLayer layer{.mixer_norm = binder.norm(block + "attn_norm.weight"),
                      .mixer = recurrent[index] ? Mixer(GatedDeltaNet(binder, block, last, state))
                                                : Mixer(Attention(binder, block, shape, state))};
      bind_feed_forward(binder, block, layer);
      layers_.push_back(std::move(layer));
    }
    binder.begin_wanted_rows();
  }

  void run(Pass& pass) const override {
    Backend& ops = pass.ops;
    for (const QwenLayer& layer : layers_) {
      const Tensor input = ops.norm(pass.x, layer.mixer_norm);
      const Tensor mixed = std::visit([&](const auto& mixer) { return mixer.run(pass, input); }, layer.mixer);
      ops.add(pass.x, mixed);
      ops.add(pass.x, feed_forward(ops, layer, ops.norm(pass.x, layer.feed_forward_norm)));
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

  std::vector<QwenLayer> layers_;
};

Stack bind_qwen35(Binder& binder, StateSpec& state) {
  return {.sampling = {.temperature = 1, .top_p = 0.95F, .top_k = 20},
          .layers = std::make_unique<Qwen35>(binder, state, false),
          .head_architecture = binder.architecture(),
          .bind_head = bind_qwen35_head};
}

}  // namespace

std::unique_ptr<Layers> bind_qwen35_head_layers(Binder& binder, StateSpec& state) {
  return std::make_unique<Qwen35>(binder, state, true);
}

Family qwen35_family() { return {qwen35_files(), bind_qwen35, spell_qwen35_towers, bind_qwen35_towers}; }

}  // namespace weir

#include "models/qwen/delta_net.h"

#include "models/qwen/qwen35.h"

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

Activation read_output_gate(const Binder& binder) {
  return binder.architecture() == kQwen4 && !binder.flag(kSiluOutputGate) ? Activation::sigmoid : Activation::silu;
}

}  // namespace

GatedDeltaNet::GatedDeltaNet(Binder& binder, const std::string& block, bool writes_last_state, StateSpec& state)
    : slot_(state.add_recurrent(read_recurrent_layout(binder.settings()), layer_of(block))),
      writes_last_state_(writes_last_state) {
  const RecurrentLayout& layout = slot_.layout;
  const int values = layout.value_heads * layout.value_size;
  mixed_ = binder.matrix(block + "attn_qkv.weight", layout.channels(), binder.width());
  gate_ = binder.matrix(block + "attn_gate.weight", values, binder.width());
  decay_ = binder.precise_matrix(block + "ssm_alpha.weight", layout.value_heads, binder.width());
  strength_ = binder.precise_matrix(block + "ssm_beta.weight", layout.value_heads, binder.width());
  weights_ = {.convolution = binder.convolution(block + "ssm_conv1d.weight", layout.channels(), layout.taps),
              .decay_rate = binder.vector(block + "ssm_a", layout.value_heads),
              .decay_bias = binder.vector(block + "ssm_dt.bias", layout.value_heads),
              .output_norm = binder.norm(block + "ssm_norm.weight", layout.value_size),
              .tiled_heads = !binder.flag(kGroupedValueHeads),
              .gate = read_output_gate(binder)};
  if (writes_last_state) binder.begin_wanted_rows();
  output_ = binder.matrix(block + "ssm_out.weight", binder.width(), values);
}

Tensor GatedDeltaNet::run(Pass& pass, const Tensor& input) const {
  const std::vector<RecurrentRun> runs = pass.recurrent(slot_);
  const Matrix* const matrices[]{mixed_.get(), gate_.get(), decay_.get(), strength_.get()};
  const std::vector<Tensor> projected = pass.ops.project(input, matrices);
  const DeltaNetInputs inputs{projected[0], projected[1], projected[2], projected[3]};
  const Tensor recalled = pass.ops.delta_net(inputs, weights_, {slot_.layout, slot_.offset, runs});
  for (DraftedRun& drafted : pass.drafted()) log_inputs(pass.ops, inputs, runs[drafted.sequence], drafted);
  return pass.ops.multiply(writes_last_state_ ? pass.keep_wanted_rows(recalled) : recalled, *output_);
}

// The state before the step is intact, so the tokens that stay can be played on it again. Their inputs are a sixtieth
// of its size each.
void GatedDeltaNet::log_inputs(Backend& ops, const DeltaNetInputs& inputs, const RecurrentRun& run,
                               DraftedRun& drafted) const {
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

}  // namespace weir

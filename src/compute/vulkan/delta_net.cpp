// Three stages: the convolution of all rows at once, the recurrence token by token, and the gated norm as row steps.

#include "base/arithmetic.h"
#include "compute/vulkan/operations.h"

namespace weir::vulkan {
namespace {

// -> [rows, channels + 2 * value_heads, padded for vec4]
Tensor prepare_delta_inputs(Workspace& workspace, const DeltaNetInputs& inputs, const DeltaNetWeights& weights,
                            const RecurrentView& state) {
  struct Place {
    Address history;
    int row;
    int padding = 0;
  };
  struct Arguments {
    Address places;
    Address mixed;
    Address convolution;
    Address decays;
    Address strengths;
    Address decay_rates;
    Address decay_biases;
    Address prepared;
    int mixed_stride;
    int convolution_stride;
    int decay_stride;
    int strength_stride;
    int prepared_stride;
    int key_heads;
    int key_size;
    int value_size;
    int channels;
  };
  const RecurrentLayout& layout = state.layout;
  const int rows = inputs.mixed.rows;
  Tensor prepared = workspace.tensor(rows, round_up(layout.channels() + 2 * layout.value_heads, 4));
  Accesses accesses{.writes = {prepared.buffer.get()}};
  for (const Tensor* read :
       {&inputs.mixed, &inputs.decay, &inputs.strength, &weights.convolution, &weights.decay_rate, &weights.decay_bias})
    accesses.reads.push_back(read->buffer.get());
  std::vector<Place> places;
  for (const RecurrentRun& run : state.runs) {
    accesses.reads.push_back(run.before);
    for (int row = 0; row < run.rows; ++row) places.push_back({on_device(*run.before).address() + state.offset, row});
  }
  workspace.dispatch(
      Shader::delta_inputs, {layout.taps},
      Arguments{workspace.table(places), address_of(inputs.mixed), address_of(weights.convolution),
                address_of(inputs.decay), address_of(inputs.strength), address_of(weights.decay_rate),
                address_of(weights.decay_bias), address_of(prepared), inputs.mixed.stride, weights.convolution.stride,
                inputs.decay.stride, inputs.strength.stride, prepared.stride, layout.key_heads, layout.key_size,
                layout.value_size, layout.channels()},
      {2 * layout.key_heads + layout.value_heads, rows}, accesses,
      {4.0 * (rows + 2 * layout.taps - 1) * layout.channels(), 4.0 * rows * layout.taps * layout.channels()});
  return prepared;
}

}  // namespace

Tensor delta_net(Workspace& workspace, const DeltaNetInputs& inputs, const DeltaNetWeights& weights,
                 const RecurrentView& state) {
  // As in delta_recurrence.comp.
  constexpr int kStripColumns = 16;
  struct Run {
    Address before;
    Address after;
    Address outputs;
    int first_row;
    int rows;
  };
  struct Arguments {
    Address runs;
    Address mixed;
    Address prepared;
    int mixed_stride;
    int prepared_stride;
    int key_heads;
    int value_heads;
    int value_size;
    int channels;
    int taps;
    int tiled_heads;
  };
  const RecurrentLayout& layout = state.layout;
  const int values = layout.value_heads * layout.value_size;
  const Tensor prepared = prepare_delta_inputs(workspace, inputs, weights, state);
  Tensor output = workspace.tensor(inputs.mixed.rows, inputs.gate.columns);

  Accesses accesses{{inputs.mixed.buffer.get(), prepared.buffer.get()}, {output.buffer.get()}};
  std::vector<Run> runs;
  Work work;
  int first_row = 0;
  for (const RecurrentRun& run : state.runs) {
    const auto add = [&](const Buffer& after, int rows, Address outputs) {
      runs.push_back({on_device(*run.before).address() + state.offset, on_device(after).address() + state.offset,
                      outputs, first_row, rows});
      accesses.writes.push_back(&after);
      work.bytes += static_cast<double>(layout.bytes()) + 4.0 * rows * prepared.columns;
      work.multiply_adds += 16.0 * rows * values * layout.key_size;
    };
    accesses.reads.push_back(run.before);
    add(*run.after, run.rows, inputs.gate ? address_of(output) : 0);
    // A fork is a shorter run of its own, beside the whole one.
    for (const RecurrentFork& fork : run.forks) add(*fork.state, fork.rows, 0);
    first_row += run.rows;
  }
  workspace.dispatch(Shader::delta_recurrence, {layout.key_size},
                     Arguments{workspace.table(runs), address_of(inputs.mixed), address_of(prepared),
                               inputs.mixed.stride, prepared.stride, layout.key_heads, layout.value_heads,
                               layout.value_size, layout.channels(), layout.taps, weights.tiled_heads ? 1 : 0},
                     {values / kStripColumns, static_cast<int>(runs.size())}, accesses, work);
  if (!inputs.gate) return output;

  const Tensor gates = workspace.compact(inputs.gate).with_columns(layout.value_size);
  const Tensor heads = output.with_columns(layout.value_size);
  workspace.add_step(norm_step(heads, heads, weights.output_norm));
  workspace.add_step(gate_step(heads, gates, weights.gate));
  return output;
}

}  // namespace weir::vulkan

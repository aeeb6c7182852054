// Gated DeltaNet, token by token in prefill as in decode. A task takes one value head of one sequence from the
// convolution to the gated norm; heads that share a key head each convolve it for themselves. With more threads than
// heads, tasks take some columns of a head each, and the norm follows in a run of its own.
//
// A layer's state is the convolution's last inputs, [taps - 1, channels], then each value head's matrix.

#include <cmath>

#include "compute/cpu/operations.h"

namespace weir::cpu {
namespace {

// Tokens that are convolved before the recurrence takes them.
constexpr int kStretchTokens = 32;
// How many rows ahead a task asks for its part of the inputs.
constexpr int kAheadRows = 4;
// Under the root of the query's and the key's length.
constexpr float kLengthEpsilon = 1e-6F;

// A head's parts of consecutive rows lie too far apart for the processor to foresee them.
void prefetch(const float* values, int count) {
  constexpr int kLineFloats = 16;
  for (int i = 0; i < count; i += kLineFloats) __builtin_prefetch(values + i, 0, 2);
}

// Some columns of a value head.
struct HeadPart {
  int head;
  int first;
  int count;
};

// output = activation(gates) * norm(result), for one head of one row. `result` is overwritten.
void finish_head(const Workspace& workspace, const DeltaNetWeights& weights, const float* gates, int size,
                 float* result, float* output) {
  workspace.normalise(result, size, weights.output_norm, nullptr, result);
  workspace.kernels.activate(gates, weights.gate, result, size, output);
}

class DeltaHead {
 public:
  DeltaHead(const Workspace& workspace, const DeltaNetInputs& inputs, const DeltaNetWeights& weights,
            const RecurrentView& state, const RecurrentRun& run, int first_row, HeadPart part)
      : workspace_(workspace),
        inputs_(inputs),
        weights_(weights),
        layout_(state.layout),
        before_(contents<float>(*run.before, state.offset)),
        after_(contents<float>(*run.after, state.offset)),
        forks_(run.forks),
        offset_(state.offset),
        first_row_(first_row),
        rows_(run.rows),
        head_(part.head),
        columns_(part.count),
        first_column_(part.head * layout_.value_size + part.first) {
    const int head = part.head;
    const int ratio = layout_.value_heads / layout_.key_heads;
    const int key_head = weights.tiled_heads ? head % layout_.key_heads : head / ratio;
    first_of_key_head_ = part.first == 0 && (weights.tiled_heads ? head < layout_.key_heads : head % ratio == 0);
    query_channel_ = key_head * layout_.key_size;
    key_channel_ = (layout_.key_heads + key_head) * layout_.key_size;
    value_channel_ = 2 * layout_.key_heads * layout_.key_size + first_column_;
  }

  static size_t scratch_floats(const RecurrentLayout& layout) {
    return size_t{kStretchTokens} * (2 * layout.key_size + layout.value_size);
  }

  void run(float* scratch, const Tensor& output) const {
    int done = 0;
    for (const RecurrentFork& fork : forks_) {
      run_rows(done, fork.rows, scratch, output);
      done = fork.rows;
      auto* const state = contents<float>(*fork.state, offset_);
      std::copy_n(after_ + matrix_offset(), layout_.key_size * columns_, state + matrix_offset());
      save_history(done, state);
    }
    run_rows(done, rows_, scratch, output);
    save_history(rows_, after_);
  }

 private:
  // The convolution's input at a row of the run. Rows before the first are history.
  const float* mixed(int row) const {
    if (row >= 0) return row_of(inputs_.mixed, first_row_ + row);
    return before_ + static_cast<size_t>(row + layout_.taps - 1) * layout_.channels();
  }

  void convolve(int row, int channel, int count, float* output) const {
    const float* taps[kMostTaps];
    for (int tap = 0; tap < layout_.taps; ++tap) taps[tap] = mixed(row + tap + 1 - layout_.taps) + channel;
    workspace_.kernels.convolve(taps, row_of(weights_.convolution, 0) + channel, weights_.convolution.stride,
                                layout_.taps, count, output);
  }

  void convolve_to_length(int row, int channel, float length, float* output) const {
    const int size = layout_.key_size;
    convolve(row, channel, size, output);
    const float factor = length / std::sqrt(workspace_.kernels.dot(output, output, size) + kLengthEpsilon);
    workspace_.kernels.scale(output, factor, nullptr, nullptr, size, output);
  }

  float decay(int row) const {
    const float rate = row_of(inputs_.decay, first_row_ + row)[head_] + row_of(weights_.decay_bias, 0)[head_];
    const float softplus = rate > 20 ? rate : std::log1p(std::exp(rate));
    return std::exp(row_of(weights_.decay_rate, 0)[head_] * softplus);
  }

  size_t matrix_offset() const {
    return layout_.history_values() + static_cast<size_t>(first_column_) * layout_.key_size;
  }

  void prefetch_row(int row, const Tensor& output) const {
    if (row >= rows_) return;
    prefetch(mixed(row) + query_channel_, layout_.key_size);
    prefetch(mixed(row) + key_channel_, layout_.key_size);
    prefetch(mixed(row) + value_channel_, columns_);
    if (!inputs_.gate) return;
    prefetch(row_of(inputs_.gate, first_row_ + row) + first_column_, columns_);
    prefetch(row_of(output, first_row_ + row) + first_column_, columns_);
  }

  void run_rows(int first, int end, float* scratch, const Tensor& output) const {
    for (int start = first; start < end; start += kStretchTokens)
      run_stretch(start, std::min(kStretchTokens, end - start), scratch, output);
  }

  void run_stretch(int start, int tokens, float* scratch, const Tensor& output) const {
    const size_t key_size = layout_.key_size;
    const size_t value_size = columns_;
    float* queries = scratch;
    float* keys = queries + kStretchTokens * key_size;
    float* values = keys + kStretchTokens * key_size;
    float overlaps[kStretchTokens];
    float decays[kStretchTokens];
    float strengths[kStretchTokens];
    for (int token = 0, row = start; token < tokens; ++token, ++row) {
      prefetch_row(row + kAheadRows, output);
      convolve_to_length(row, query_channel_, 1 / std::sqrt(static_cast<float>(key_size)), queries + token * key_size);
      convolve_to_length(row, key_channel_, 1, keys + token * key_size);
      convolve(row, value_channel_, columns_, values + token * value_size);
      overlaps[token] = workspace_.kernels.dot(keys + token * key_size, queries + token * key_size, layout_.key_size);
      decays[token] = decay(row);
      strengths[token] = 1 / (1 + std::exp(-row_of(inputs_.strength, first_row_ + row)[head_]));
    }

    const size_t matrix = matrix_offset();
    workspace_.kernels.delta_steps({tokens, layout_.key_size, columns_, queries, keys, overlaps, decays, strengths,
                                    values, (start == 0 ? before_ : after_) + matrix, after_ + matrix});
    if (!inputs_.gate) return;

    for (int token = 0, row = first_row_ + start; token < tokens; ++token, ++row) {
      float* result = values + token * value_size;
      float* const into = row_of(output, row) + first_column_;
      if (columns_ < layout_.value_size) {
        std::copy_n(result, columns_, into);
      } else {
        finish_head(workspace_, weights_, row_of(inputs_.gate, row) + first_column_, columns_, result, into);
      }
    }
  }

  // This head's part of the history after `rows` rows.
  void save_history(int rows, float* state) const {
    for (int tap = 0; tap < layout_.taps - 1; ++tap) {
      const float* const from = mixed(rows + tap + 1 - layout_.taps);
      float* const to = state + static_cast<size_t>(tap) * layout_.channels();
      std::copy_n(from + value_channel_, columns_, to + value_channel_);
      if (!first_of_key_head_) continue;
      std::copy_n(from + query_channel_, layout_.key_size, to + query_channel_);
      std::copy_n(from + key_channel_, layout_.key_size, to + key_channel_);
    }
  }

  const Workspace& workspace_;
  const DeltaNetInputs& inputs_;
  const DeltaNetWeights& weights_;
  const RecurrentLayout& layout_;
  const float* before_;
  float* after_;
  std::span<const RecurrentFork> forks_;
  size_t offset_;
  int first_row_;
  int rows_;
  int head_;
  int columns_;
  int first_column_;  // of the output
  bool first_of_key_head_;
  int query_channel_;
  int key_channel_;
  int value_channel_;
};

}  // namespace

Tensor delta_net(Workspace& workspace, const DeltaNetInputs& inputs, const DeltaNetWeights& weights,
                 const RecurrentView& state) {
  const RecurrentLayout& layout = state.layout;
  check_delta_net(inputs, weights, state);
  std::vector<int> first_rows{0};
  for (const RecurrentRun& run : state.runs) first_rows.push_back(first_rows.back() + run.rows);

  Tensor output = workspace.tensor(first_rows.back(), inputs.gate.columns);
  const Tensor scratch = workspace.per_thread(DeltaHead::scratch_floats(layout));
  const int heads = static_cast<int>(state.runs.size()) * layout.value_heads;
  int parts = 1;
  while (2 * parts * heads <= workspace.threads.size() && layout.value_size % (2 * parts * kHeadMultiple) == 0)
    parts *= 2;
  const int columns = layout.value_size / parts;
  workspace.threads.run(heads * parts, [&](int task, int thread) {
    const int run = task / parts / layout.value_heads;
    const HeadPart part{task / parts % layout.value_heads, task % parts * columns, columns};
    DeltaHead(workspace, inputs, weights, state, state.runs[run], first_rows[run], part)
        .run(row_of(scratch, thread), output);
  });
  if (parts == 1 || !inputs.gate) return output;
  workspace.for_each_row(output.rows * layout.value_heads, 8 * layout.value_size, [&](int index) {
    const int row = index / layout.value_heads;
    const int column = index % layout.value_heads * layout.value_size;
    float* const result = row_of(output, row) + column;
    finish_head(workspace, weights, row_of(inputs.gate, row) + column, layout.value_size, result, result);
  });
  return output;
}

}  // namespace weir::cpu

#include "models/qwen/ngrams.h"

#include <algorithm>
#include <cmath>

#include "models/history.h"
#include "models/qwen/residual.h"

namespace weir {

Ngrams::Ngrams(Binder& binder, int layers, StateSpec& state)
    : table_(binder),
      layer_(binder.settings().integers("ple.layers", 1, {0, layers - 1}).front()),
      streams_(count_streams(binder.settings())) {
  const std::string name = block_name(layer_) + "ple_";
  const int columns = streams_ * binder.width();
  const int taps = binder.settings().integer("ple.conv_kernel", {2, kMostTaps});
  inputs_ = state.add_history((taps - 1) * table_.longest(), columns);
  tokens_ = state.add_history(table_.longest() - 1, 1);
  key_ = binder.matrix(name + "key.weight", columns, table_.columns());
  value_ = binder.matrix(name + "value.weight", binder.width(), table_.columns());
  key_norm_ = binder.norm(name + "norm_key.weight", columns);
  query_norm_ = binder.norm(name + "norm_query.weight", columns);
  input_norm_ = binder.norm(name + "norm_conv.weight", columns);
  convolution_ = binder.convolution(name + "conv1d.weight", columns, taps);
}

std::vector<int64_t> Ngrams::announce(Pass& pass) const {
  Backend& ops = pass.ops;
  // A row of media counts as its placeholder.
  std::vector<float> ids(pass.batch().tokens.begin(), pass.batch().tokens.end());
  for (float& id : ids) ++id;
  const History history(ops, pass.batch(), tokens_, ops.write(ids, 1));
  Tensor windows = history.before(0);
  for (int distance = 1; distance < table_.longest(); ++distance)
    windows = ops.join_columns(windows, history.before(distance));
  ids.resize(ids.size() * table_.longest());
  ops.read(windows, ids);

  std::vector<int32_t> tokens(ids.size());
  std::transform(ids.begin(), ids.end(), tokens.begin(), [](float id) { return static_cast<int32_t>(id) - 1; });
  std::vector<int64_t> rows;
  for (size_t first = 0; first < tokens.size(); first += table_.longest())
    table_.append_rows(std::span(tokens).subspan(first, table_.longest()), rows);
  table_.announce(rows);
  return rows;
}

void Ngrams::add(Pass& pass, std::span<const int64_t> table_rows) const {
  Backend& ops = pass.ops;
  const int width = value_->rows;
  const Matrix* const matrices[]{key_.get(), value_.get()};
  const std::vector<Tensor> projected =
      ops.project(ops.write(table_.read(ops.threads(), table_rows), table_.columns()), matrices);
  const Tensor matches = ops.norm_streams(projected[0], key_norm_, streams_);
  ops.gate(matches, ops.norm_streams(pass.x, query_norm_, streams_), Activation::identity);
  const Tensor gates = ops.signed_root_of_sum(matches.with_columns(width), 1 / std::sqrt(static_cast<float>(width)));
  const Tensor values = repeat_for_streams(ops, projected[1], streams_);
  ops.gate(values.with_columns(width), gates, Activation::sigmoid);
  ops.add(pass.x, values);

  const History inputs(ops, pass.batch(), inputs_, ops.norm_streams(values, input_norm_, streams_));
  Tensor sum;
  for (int tap = 0; tap < convolution_.rows; ++tap) {
    const Tensor term = inputs.before(inputs_.rows - tap * table_.longest());
    ops.gate(term, convolution_.slice_rows(tap, 1).repeated(term.rows), Activation::identity);
    if (sum) ops.add(term, sum);
    sum = term;
  }
  ops.activate(sum, Activation::silu);
  ops.add(pass.x, sum);
}

}  // namespace weir

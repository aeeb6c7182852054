#include "models/qwen/residual.h"

namespace weir {

int count_streams(const Settings& settings) {
  constexpr int kMostStreams = 16;
  return settings.integer_or("hyper_connection.count", 1, {2, kMostStreams});
}

Tensor repeat_for_streams(Backend& ops, const Tensor& x, int streams) {
  if (streams == 1) return x;
  std::vector<int> rows(static_cast<size_t>(x.rows) * streams);
  for (int index = 0; index < std::ssize(rows); ++index) rows[index] = index / streams;
  return ops.select_rows(x, rows).with_columns(streams * x.columns);
}

Residual Residual::last(Binder& binder, const std::string& norm, const std::string& mixer) {
  Residual residual;
  residual.streams_ = count_streams(binder.settings());
  const int columns = residual.streams_ * binder.width();
  residual.norm_ = binder.norm((residual.streams_ == 1 ? norm : mixer + "norm") + ".weight", columns);
  if (residual.streams_ == 1) return residual;
  const int rank = binder.settings().integer("hyper_connection.low_rank");
  residual.down_ = binder.matrix(mixer + "down.weight", rank, columns);
  residual.up_ = binder.matrix(mixer + "up.weight", columns, rank);
  return residual;
}

Residual Residual::of_block(Binder& binder, const std::string& norm, const std::string& mixer) {
  Residual residual = last(binder, norm, mixer);
  const int streams = residual.streams_;
  if (streams > 1) residual.inject_ = binder.precise_matrix(mixer + "inject.weight", streams, streams * binder.width());
  return residual;
}

Residual::Mixed Residual::mix(Backend& ops, const Tensor& x) const {
  if (streams_ == 1) return {ops.norm(x, norm_)};
  const Tensor normed = ops.norm_streams(x, norm_, streams_);
  const Matrix* const matrices[]{down_.get(), inject_.get()};
  const std::vector<Tensor> projected = ops.project(normed, std::span(matrices).first(inject_ ? 2 : 1));
  for (const Tensor& part : projected) ops.scale(part, 1 / static_cast<float>(streams_));
  ops.activate(projected[0], Activation::silu);
  const Tensor input = ops.mix_streams(normed, ops.multiply(projected[0], *up_), streams_);
  if (!inject_) return {input};
  ops.activate(projected[1], Activation::sigmoid);
  ops.scale(projected[1], 2);
  return {input, projected[1]};
}

}  // namespace weir

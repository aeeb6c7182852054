// Several residual streams side by side. Their rows are long, so each operation goes over them once.

#include "compute/cpu/operations.h"

namespace weir::cpu {

Tensor norm_streams(Workspace& workspace, const Tensor& x, const Norm& norm, int streams) {
  check_streams("norm_streams", x, streams);
  require_shape("norm_streams", norm.weight, 1, x.columns);
  const int width = x.columns / streams;
  std::vector<Norm> norms;
  for (int first = 0; first < x.columns; first += width)
    norms.push_back({norm.weight.slice_columns(first, width), norm.epsilon});
  Tensor normed = workspace.tensor(x.rows, x.columns);
  workspace.for_each_row(x.rows, x.columns, [&](int row) {
    for (int stream = 0, first = 0; stream < streams; ++stream, first += width)
      workspace.normalise(row_of(x, row) + first, width, norms[stream], nullptr, row_of(normed, row) + first);
  });
  return normed;
}

Tensor mix_streams(Workspace& workspace, const Tensor& x, const Tensor& gates, int streams) {
  check_streams("mix_streams", x, streams);
  require_shape("mix_streams", gates, x.rows, x.columns);
  constexpr int kPiece = 512;
  const int width = x.columns / streams;
  const float share = 1 / static_cast<float>(streams);
  Tensor mean = workspace.tensor(x.rows, width);
  workspace.for_each_row(x.rows, 2 * x.columns, [&](int row) {
    alignas(64) float gated[kPiece];
    for (int stream = 0; stream < streams; ++stream) {
      for (int column = 0; column < width; column += kPiece) {
        const int count = std::min(kPiece, width - column);
        const int first = stream * width + column;
        float* const sum = row_of(mean, row) + column;
        workspace.kernels.activate(row_of(gates, row) + first, Activation::sigmoid, row_of(x, row) + first, count,
                                   gated);
        workspace.kernels.scale(gated, share, nullptr, stream == 0 ? nullptr : sum, count, sum);
      }
    }
  });
  return mean;
}

void add_to_streams(Workspace& workspace, const Tensor& x, const Tensor& y, const Tensor& factors) {
  require_shape("add_to_streams", x, y.rows, factors.columns * y.columns);
  require_shape("add_to_streams", factors, y.rows, factors.columns);
  workspace.for_each_row(x.rows, x.columns, [&](int row) {
    float* stream = row_of(x, row);
    for (int index = 0; index < factors.columns; ++index, stream += y.columns)
      workspace.kernels.scale(row_of(y, row), row_of(factors, row)[index], nullptr, stream, y.columns, stream);
  });
}

}  // namespace weir::cpu

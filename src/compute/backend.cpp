#include "compute/backend.h"

#include <numeric>

#include "base/error.h"
#include "compute/checks.h"

namespace weir {

std::shared_ptr<Buffer> Backend::allocate_shares(std::span<const size_t> bytes) {
  return allocate(std::reduce(bytes.begin(), bytes.end()));
}

Tensor Backend::join_rows(std::span<const Tensor> parts) {
  if (parts.empty()) throw Error("join_rows: there are no parts");
  int rows = 0;
  for (const Tensor& part : parts) {
    require_shape("join_rows", part, part.rows, parts.front().columns);
    rows += part.rows;
  }
  Tensor joined = new_tensor(rows, parts.front().columns);
  int first = 0;
  for (const Tensor& part : parts) {
    assign(joined.slice_rows(first, part.rows), part);
    first += part.rows;
  }
  return joined;
}

Tensor Backend::join_columns(const Tensor& left, const Tensor& right) {
  require_shape("join_columns", right, left.rows, right.columns);
  Tensor joined = new_tensor(left.rows, left.columns + right.columns);
  assign(joined.slice_columns(0, left.columns), left);
  assign(joined.slice_columns(left.columns, right.columns), right);
  return joined;
}

Tensor Backend::norm_streams(const Tensor& x, const Norm& norm, int streams) {
  check_streams("norm_streams", x, streams);
  Tensor normed = this->norm(x.with_columns(x.columns / streams), {.epsilon = norm.epsilon}).with_columns(x.columns);
  gate(normed, norm.weight.repeated(x.rows), Activation::identity);
  return normed;
}

Tensor Backend::mix_streams(const Tensor& x, const Tensor& gates, int streams) {
  check_streams("mix_streams", x, streams);
  const int width = x.columns / streams;
  gate(x, gates, Activation::sigmoid);
  Tensor mean = new_tensor(x.rows, width);
  assign(mean, x.slice_columns(0, width));
  for (int stream = 1; stream < streams; ++stream) add(mean, x.slice_columns(stream * width, width));
  scale(mean, 1 / static_cast<float>(streams));
  return mean;
}

void Backend::add_to_streams(const Tensor& x, const Tensor& y, const Tensor& factors) {
  require_shape("add_to_streams", x, y.rows, factors.columns * y.columns);
  const Tensor scaled = new_tensor(y.rows, y.columns);
  for (int stream = 0; stream < factors.columns; ++stream) {
    assign(scaled, y);
    gate(scaled, factors.slice_columns(stream, 1), Activation::identity);
    add(x.slice_columns(stream * y.columns, y.columns), scaled);
  }
}

}  // namespace weir

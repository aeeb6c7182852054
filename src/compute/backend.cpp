#include "compute/backend.h"

#include "base/error.h"
#include "compute/checks.h"

namespace weir {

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

}  // namespace weir

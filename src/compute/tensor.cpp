#include "compute/tensor.h"

#include "base/error.h"

namespace weir {

Tensor Tensor::slice_rows(int first, int count) const {
  if (first < 0 || count < 0 || count > rows - first)
    throw Error("slice_rows: {} rows from {} do not lie within {}", count, first, rows);
  return {buffer, offset + static_cast<size_t>(first) * stride, count, columns, stride};
}

Tensor Tensor::slice_columns(int first, int count) const {
  if (first < 0 || count < 0 || count > columns - first)
    throw Error("slice_columns: {} columns from {} do not lie within {}", count, first, columns);
  return {buffer, offset + first, rows, count, stride};
}

Tensor Tensor::with_columns(int count) const {
  const size_t values = static_cast<size_t>(rows) * columns;
  if (count <= 0 || values % count != 0 || (rows > 1 && stride != columns))
    throw Error("with_columns: [{}, {}] with stride {} cannot have rows of {}", rows, columns, stride, count);
  return {buffer, offset, static_cast<int>(values / count), count, count};
}

}  // namespace weir

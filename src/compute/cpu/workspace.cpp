#include "compute/cpu/workspace.h"

#include <cmath>

namespace weir::cpu {

void Workspace::normalise(const float* x, int count, const Norm& norm, const float* addends, float* output) const {
  const float factor = 1 / std::sqrt(kernels.dot(x, x, count) / static_cast<float>(count) + norm.epsilon);
  kernels.scale(x, factor, norm.weight ? row_of(norm.weight, 0) : nullptr, addends, count, output);
}

void require_shape(std::string_view operation, const Tensor& x, int rows, int columns) {
  if (x.rows != rows || x.columns != columns)
    throw Error("{}: a tensor has shape [{}, {}], expected [{}, {}]", operation, x.rows, x.columns, rows, columns);
}

void require_norm(std::string_view operation, const Norm& norm, int columns) {
  if (norm.weight) require_shape(operation, norm.weight, 1, columns);
}

}  // namespace weir::cpu

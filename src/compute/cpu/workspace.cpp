#include "compute/cpu/workspace.h"

#include <cmath>

namespace weir::cpu {

void Workspace::normalise(const float* x, int count, const Norm& norm, const float* addends, float* output) const {
  const float factor = 1 / std::sqrt(kernels.dot(x, x, count) / static_cast<float>(count) + norm.epsilon);
  kernels.scale(x, factor, norm.weight ? row_of(norm.weight, 0) : nullptr, addends, count, output);
}

}  // namespace weir::cpu

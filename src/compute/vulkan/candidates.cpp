#include <algorithm>
#include <bit>

#include "compute/vulkan/operations.h"

namespace weir::vulkan {

Tensor candidates(Workspace& workspace, const Tensor& logits) {
  constexpr int kWorkgroupClasses = 32;
  // With these, four of a row's 64 best tokens share a class in one row of 1,700.
  constexpr unsigned kMostClasses = 1024;
  constexpr unsigned kLeastClassSize = 16;
  const auto classes = static_cast<int>(std::min(kMostClasses, std::bit_floor(logits.columns / kLeastClassSize)));
  if (classes < kWorkgroupClasses) return {};
  struct Arguments {
    Address logits;
    Address candidates;
    int logit_stride;
    int vocabulary;
  };
  Tensor best = workspace.tensor(logits.rows, classes * 2 * kClassCandidates);
  const double values = 1.0 * logits.rows * logits.columns;
  workspace.dispatch(Shader::candidates, {},
                     Arguments{address_of(logits), address_of(best), logits.stride, logits.columns},
                     {classes / kWorkgroupClasses, logits.rows}, {{logits.buffer.get()}, {best.buffer.get()}},
                     {4 * values, 64 * values});
  return best;
}

}  // namespace weir::vulkan

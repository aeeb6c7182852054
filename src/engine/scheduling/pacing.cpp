#include "engine/scheduling/pacing.h"

#include <algorithm>

namespace weir {
namespace {

// Each further step costs about one pass over the weights. A step lasts this many, so prompts lose a sixteenth.
constexpr double kPasses = 16;
// No reader notices this.
constexpr double kShortestSeconds = 0.1;
constexpr double kMostRows = 1 << 20;

}  // namespace

double Pacing::prompt_seconds() const {
  return std::min(longest_seconds_, std::max(kShortestSeconds, kPasses * sparsity_ * decoding_seconds_));
}

int Pacing::prompt_rows() const {
  if (row_seconds_ == 0) return 4 * kFewestRows;
  return static_cast<int>(std::clamp<double>(prompt_seconds() / row_seconds_, kFewestRows, kMostRows));
}

void Pacing::record(int prompt_rows, double seconds) {
  if (prompt_rows == 0) {
    decoding_seconds_ = decoding_seconds_ == 0 ? seconds : 0.75 * decoding_seconds_ + 0.25 * seconds;
  } else if (prompt_rows >= kFewestRows) {
    // The last step says most: a row's cost grows with its depth.
    row_seconds_ = seconds / prompt_rows;
  }
}

}  // namespace weir

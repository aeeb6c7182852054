// Drivers reset a GPU that spends too long on one submission, some after two seconds. This learns how much work fits in
// a fraction of that.
#pragma once

#include <algorithm>

namespace weir::vulkan {

// What a command costs.
struct Work {
  double bytes = 0;          // of device memory that it reads, each once
  double multiply_adds = 0;  // in 8 bits; one in floating point counts as four

  double cost() const { return 32 * bytes + multiply_adds; }
};

class SubmissionBudget {
 public:
  static constexpr double kTargetSeconds = 0.4;

  double limit() const { return limit_; }

  // A quick submission raises the limit, at most to four times its own cost. Only a slow one lowers it, since small
  // ones are mostly overhead.
  void record(double cost, double seconds) {
    const double fitting = cost * std::min(4.0, kTargetSeconds / seconds);
    limit_ = std::max(kLeastLimit, seconds > kTargetSeconds ? fitting : std::max(limit_, fitting));
  }

 private:
  static constexpr double kLeastLimit = 1e9;

  double limit_ = 2e10;  // a small integrated GPU's tenth of a second
};

}  // namespace weir::vulkan

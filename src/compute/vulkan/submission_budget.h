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

  // What is known of a submission's time: the host waited for the least, and submitted it the most ago.
  struct Seconds {
    double least;
    double most;
  };

  // A quick submission raises the limit, at most to four times its own cost. Only a slow one lowers it, since small
  // ones are mostly overhead.
  void record(double cost, Seconds seconds) {
    if (seconds.least > kTargetSeconds) {
      limit_ = std::max(kLeastLimit, cost * kTargetSeconds / seconds.least);
    } else {
      limit_ = std::max(limit_, cost * std::min(4.0, kTargetSeconds / seconds.most));
    }
  }

 private:
  static constexpr double kLeastLimit = 1e9;

  double limit_ = 2e10;  // a small integrated GPU's tenth of a second
};

}  // namespace weir::vulkan

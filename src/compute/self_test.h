// Small computations that take a back end through its kernels, to compare with the CPU. Drivers have faults of their
// own, and those must not reach a reply.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "compute/backend.h"

namespace weir {

// What a model needs.
struct KernelUse {
  std::set<WeightType> weight_types;
  std::set<WeightType> compact_types;  // those that are loaded with MatrixOptions::compact
  bool experts = false;
  bool towers = false;
  std::vector<CacheLayout> caches;
  std::vector<RecurrentLayout> recurrences;
};

// Every weight type in each of its forms, and every cache type at head sizes 64 to 512.
KernelUse every_kernel();

struct KernelCheck {
  std::string name;
  std::function<Tensor(Backend&)> compute;
  double tolerance = 1e-4;

  // |tested - reference| / |reference|, or infinity for a result that is not finite.
  double deviation(Backend& tested, Backend& reference) const;
};

// The simplest come first.
std::vector<KernelCheck> kernel_checks(const KernelUse& use);

// Throws an Error that names the first check that fails.
void run_self_test(const KernelUse& use, Backend& tested, Backend& reference);

}  // namespace weir

// A matrix unit must earn its place on the machine at hand, since the gain differs between processors and types.
#pragma once

#include <functional>
#include <string>

#include "compute/cpu/kernels.h"

namespace weir::cpu {

struct ChosenKernels {
  Kernels kernels;
  std::string description;  // such as "AVX-512 VNNI with AMX"
};

// Runs a product, and returns how long it took.
using Stopwatch = std::function<double(void (*multiply)(const PanelProduct&), const PanelProduct& product)>;

// Gives each type the unit's product from the number of tokens on at which that is faster. If any result differs from
// the set's own, none is taken.
ChosenKernels try_matrix_unit(const Kernels& set, const MatrixUnit& unit, const Stopwatch& stopwatch);

// For this processor, chosen once.
const ChosenKernels& best_kernels();

}  // namespace weir::cpu

#include "compute/cpu/instruction_sets/neon.h"

#include "compute/cpu/kernels/table.h"

namespace weir::cpu {

constexpr Kernels kNeonKernels = make_kernels<Neon>("NEON dot product");

}  // namespace weir::cpu

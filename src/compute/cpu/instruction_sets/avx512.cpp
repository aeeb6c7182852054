#include <immintrin.h>

#include "compute/cpu/instruction_sets/avx512.h"
#include "compute/cpu/kernels/table.h"

namespace weir::cpu {

constexpr Kernels kAvx512Kernels = make_kernels<Avx512>("AVX-512 VNNI");

}  // namespace weir::cpu

#include "compute/cpu/instruction_sets/avx_vnni.h"

#include "compute/cpu/kernels/table.h"

namespace weir::cpu {
namespace {

// Its kernels are local to this file, and the compiler drops those that it has inlined.
struct NativeAvxVnni : AvxVnni {};

}  // namespace

constexpr Kernels kAvxVnniKernels = make_kernels<NativeAvxVnni>("AVX-VNNI");

}  // namespace weir::cpu

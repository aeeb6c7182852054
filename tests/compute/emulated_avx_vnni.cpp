// The AVX-VNNI kernels on any processor with AVX2. SIMDe stands in for the one instruction that it lacks.

#include <immintrin.h>
#include <simde/x86/avx512/dpbusd.h>

#undef _mm256_dpbusd_avx_epi32
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32  // NOLINT(bugprone-reserved-identifier)

#include "compute/cpu/instruction_sets/avx_vnni.h"
#include "compute/cpu/kernels/table.h"

namespace weir {
namespace {

struct EmulatedAvxVnni : cpu::AvxVnni {};

}  // namespace

extern const cpu::Kernels kEmulatedAvxVnniKernels = cpu::make_kernels<EmulatedAvxVnni>("AVX-VNNI through SIMDe");

}  // namespace weir

#include <immintrin.h>

#include "compute/cpu/instruction_sets/avx512.h"
#include "compute/cpu/kernels/table.h"

namespace weir::cpu {
namespace {

struct NativeAvx512 : Avx512 {
  static void pin(Words& value) { asm volatile("" : "+v"(value)); }
};

}  // namespace

constexpr Kernels kAvx512Kernels = make_kernels<NativeAvx512>("AVX-512 VNNI");

}  // namespace weir::cpu

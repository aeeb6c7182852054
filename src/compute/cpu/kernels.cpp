#include "compute/cpu/kernels.h"

#include <vector>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include "base/os/resources.h"

namespace weir::cpu {

#ifdef WEIR_AVX_VNNI_KERNELS
namespace {

// Its floating-point kernels would be AVX2's to the instruction, so they are compiled once.
Kernels whole_avx_vnni_kernels() {
  Kernels kernels = kAvx2Kernels;
  kernels.name = "AVX-VNNI";
  for (int type = 0; type < kWeightTypeCount; ++type)
    if (is_quantised(static_cast<WeightType>(type))) kernels.products[type] = kAvxVnniKernels.products[type];
  kernels.multiply_add_in_registers = kAvxVnniKernels.multiply_add_in_registers;
  return kernels;
}

}  // namespace
#endif

std::span<const Kernels* const> supported_kernels() {
  static const std::vector<const Kernels*> kSupported = [] {
    std::vector<const Kernels*> supported;
#if defined(__x86_64__)
    // Every processor with AVX2 and FMA has F16C too.
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
#ifdef WEIR_AVX512_KERNELS
      if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
          __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni"))
        supported.push_back(&kAvx512Kernels);
#endif
#ifdef WEIR_AVX_VNNI_KERNELS
      unsigned eax = 0;
      unsigned unused = 0;
      if (__get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) != 0 && (eax & bit_AVXVNNI) != 0) {
        static const Kernels kWhole = whole_avx_vnni_kernels();
        supported.push_back(&kWhole);
      }
#endif
      supported.push_back(&kAvx2Kernels);
    }
#elif defined(__aarch64__)
    if (has_dot_products()) supported.push_back(&kNeonKernels);
#endif
    supported.push_back(&kScalarKernels);
    return supported;
  }();
  return kSupported;
}

const MatrixUnit* supported_matrix_unit() {
#ifdef WEIR_AMX_KERNELS
  constexpr unsigned kTilesOfBytes = 3 << 24;  // AMX-TILE and AMX-INT8
  unsigned edx = 0;
  unsigned unused = 0;
  if (supported_kernels().front() == &kAvx512Kernels && __get_cpuid_count(7, 0, &unused, &unused, &unused, &edx) != 0 &&
      (edx & kTilesOfBytes) == kTilesOfBytes && request_tile_registers())
    return &kAvx512AmxUnit;
#elif defined(__aarch64__)
  if (supported_kernels().front() == &kNeonKernels && has_matrix_products()) return &kNeonI8mmUnit;
#endif
  return nullptr;
}

}  // namespace weir::cpu

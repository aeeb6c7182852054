#include "compute/cpu/kernels.h"

#include <vector>

namespace weir::cpu {

std::span<const Kernels* const> supported_kernels() {
  static const std::vector<const Kernels*> kSupported = [] {
    std::vector<const Kernels*> supported;
#ifdef __x86_64__
    // Every processor with AVX2 and FMA has F16C too.
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
      if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
          __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni"))
        supported.push_back(&kAvx512Kernels);
      supported.push_back(&kAvx2Kernels);
    }
#endif
    supported.push_back(&kScalarKernels);
    return supported;
  }();
  return kSupported;
}

}  // namespace weir::cpu

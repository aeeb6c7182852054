// The operation suite on every instruction set that can run here, natively or emulated, with three threads.
#include <cctype>

#include "compute/cpu/cpu_backend.h"
#include "compute/cpu/kernels.h"
#include "compute/operations/operation_suite.h"

namespace weir {

extern const cpu::Kernels kEmulatedAvxVnniKernels;
extern const cpu::Kernels kEmulatedAvx512Kernels;
extern const cpu::MatrixUnit kModelledAmxUnit;

namespace {

// With `unit`, every product that it can take goes to it.
TestedBackend tested_set(const cpu::Kernels& set, const cpu::MatrixUnit* unit = nullptr) {
  const auto kernels = std::make_shared<cpu::Kernels>(set);
  std::string name = set.name;
  if (unit != nullptr) {
    name += unit->name;
    for (int type = 0; type < kWeightTypeCount; ++type) {
      kernels->products[type].multiply_by_matrices = unit->multiply[type];
      kernels->products[type].matrix_tokens = unit->least_tokens;
    }
  }
  std::erase_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; });
  return {name, [kernels] { return make_cpu_backend(3, *kernels); }};
}

std::vector<TestedBackend> cpu_backends() {
  std::vector<TestedBackend> backends;
  for (const cpu::Kernels* set : cpu::supported_kernels()) backends.push_back(tested_set(*set));
  if (const cpu::MatrixUnit* unit = cpu::supported_matrix_unit())
    backends.push_back(tested_set(*cpu::supported_kernels().front(), unit));
#ifdef WEIR_EMULATED_KERNELS
  backends.push_back(tested_set(kEmulatedAvx512Kernels));
  backends.push_back(tested_set(kEmulatedAvx512Kernels, &kModelledAmxUnit));
  if (__builtin_cpu_supports("avx2")) backends.push_back(tested_set(kEmulatedAvxVnniKernels));
#endif
  return backends;
}

INSTANTIATE_TEST_SUITE_P(Cpu, OperationTest, testing::ValuesIn(cpu_backends()), testing::PrintToStringParamName());

}  // namespace
}  // namespace weir

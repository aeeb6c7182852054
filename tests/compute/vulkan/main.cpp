#include "compute/cpu/cpu_backend.h"
#include "compute/operations/operation_suite.h"
#include "compute/vulkan/test_gpu.h"

namespace weir {
namespace {

// The variants of the shaders that lavapipe would not choose.
std::shared_ptr<Backend> make_other_variants() {
  Gpu gpu = test_gpu();
  gpu.has_integer_dot = false;
  gpu.has_few_registers = true;
  gpu.kind = GpuKind::discrete;
  return make_vulkan_backend(gpu, weir::make_cpu_backend(2));
}

INSTANTIATE_TEST_SUITE_P(Gpu, OperationTest,
                         testing::Values(TestedBackend{"Vulkan", [] { return shared_gpu; }, false},
                                         TestedBackend{"OtherVariants", make_other_variants, false}),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace weir

int main(int count, char** arguments) {
  testing::InitGoogleTest(&count, arguments);
  weir::shared_gpu = weir::make_vulkan_backend(weir::test_gpu(), weir::make_cpu_backend(2));
  const int status = RUN_ALL_TESTS();
  weir::shared_gpu.reset();
  return status;
}

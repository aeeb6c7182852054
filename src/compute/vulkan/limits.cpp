#include <algorithm>
#include <chrono>

#include "compute/vulkan/operations.h"

namespace weir::vulkan {
namespace {

// As in probes.comp.
constexpr int kProbeSums = 8;
constexpr size_t kProbeTaskBytes = size_t{16} * kProbeSums * kMostThreads;

struct ProbeArguments {
  Address memory;
  Address result;
  int rounds;
};

// `add` asks for one unit of work. Their number doubles until they outlast the round trip by far.
template <typename Add>
double units_per_second(Workspace& workspace, const Add& add) {
  constexpr double kLeastSeconds = 0.05;
  add(0);
  workspace.wait({});
  for (int count = 1;; count *= 2) {
    const auto start = std::chrono::steady_clock::now();
    for (int index = 0; index < count; ++index) add(index);
    workspace.wait({});
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (elapsed.count() >= kLeastSeconds) return count / elapsed.count();
  }
}

}  // namespace

GpuLimits measure_limits(Workspace& workspace) {
  const Gpu& gpu = workspace.gpu();
  const bool is_software = gpu.kind == GpuKind::software;
  // Together, more than any cache.
  const size_t bytes = std::min(gpu.largest_buffer, size_t{is_software ? 1U : 32U} << 20);
  std::vector<std::shared_ptr<Buffer>> memory(8);
  for (auto& buffer : memory) workspace.clear(*(buffer = workspace.allocate(bytes)));
  const Tensor result = workspace.tensor(1, 1);
  const auto probe = [&](Shader shader, const Constants& constants, int tasks, int rounds, Work work) {
    return units_per_second(workspace, [&](int index) {
      const Buffer& read = *memory[index % memory.size()];
      // Nothing reads the result, so the probes need not wait for each other.
      workspace.dispatch(shader, constants, ProbeArguments{on_device(read).address(), address_of(result), rounds},
                         {1, tasks}, {.reads = {&read}}, work);
    });
  };

  const Shader scalar = gpu.has_integer_dot ? Shader::dot_probes : Shader::integer_probes;
  const auto read_bytes = static_cast<double>(bytes);
  GpuLimits limits{read_bytes * probe(scalar, {1}, static_cast<int>(bytes / kProbeTaskBytes), 0, {read_bytes})};
  const int tasks = is_software ? 16 : 2048;
  constexpr int kRounds = 128;
  const double sums = 1.0 * tasks * kRounds * kProbeSums * kMostThreads;
  limits.dot_multiply_adds_per_second = 16 * sums * probe(scalar, {0}, tasks, kRounds, {0, 16 * sums});
  if (gpu.uses_matrices()) {
    const Fragment fragment = gpu.fragment.value_or(Fragment());
    const double work = sums / gpu.subgroup_size * fragment.multiply_adds();
    limits.matrix_multiply_adds_per_second =
        work *
        probe(Shader::matrix_probes, {0, fragment.rows, fragment.tokens, fragment.depth}, tasks, kRounds, {0, work});
  }
  return limits;
}

}  // namespace weir::vulkan

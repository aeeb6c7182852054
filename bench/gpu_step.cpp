// What one decode step asks of a GPU, beside the least possible (docs/gpu.md).
//
//   gpu_step_bench MODEL DEPTH
//
// Dispatches are recorded and not run. A slow device would otherwise cut the step into several submissions, and so any
// device gives the counts of a fast one.
#include <volk.h>

#include <set>
#include <string>

#include "base/error.h"
#include "base/os/resources.h"
#include "compute/cpu/cpu_backend.h"
#include "compute/vulkan/vulkan_backend.h"
#include "deep_sequence.h"
#include "models/families.h"

namespace weir {
namespace {

// Stages that each need all of the one before. A layer has five: its input projections, attention or the recurrence,
// the output projection, and the two of its feed-forward network. A router adds one, a per-layer embedding's gate and
// projection two, and the logits one.
int count_stages(const Checkpoint& checkpoint, const ModelFacts& facts) {
  const int layer_stages = checkpoint.find("blk.0.inp_gate.weight") != nullptr ? 7 : 5;
  std::set<int> routers;
  for (const MatrixFacts& matrix : facts.matrices) {
    if (matrix.is_expert) routers.insert(matrix.layer);
  }
  return layer_stages * count_layers(facts.matrices) + static_cast<int>(routers.size()) + 1;
}

void count_step(const Checkpoint& checkpoint, int depth) {
  constexpr int kSettlingSteps = 3;
  const GpuList found = find_gpus();
  if (found.gpus.empty()) throw Error("{}", found.absence);
  vkCmdDispatch = [](auto...) {};
  const std::unique_ptr<GpuBackend> backend = make_vulkan_backend(found.gpus.front(), make_cpu_backend(usable_cores()));
  DeepSequence sequence(checkpoint, *backend, CacheType::f16, depth);
  for (int step = 0; step < kSettlingSteps; ++step) sequence.decode();
  const GpuTally before = backend->tally();
  sequence.decode();
  const GpuTally after = backend->tally();

  const auto least_bytes = static_cast<double>(sequence.facts().bytes_per_decoded_token + sequence.state_bytes());
  fmt::print("submissions  {}\n", after.submissions - before.submissions);
  fmt::print("dispatches   {}, and {} copies\n", after.dispatches - before.dispatches, after.copies - before.copies);
  fmt::print("barriers     {}, for {} dependent stages\n", after.barriers - before.barriers,
             count_stages(checkpoint, sequence.facts()));
  fmt::print("MB read      {:.0f}, for {:.0f} of weights and state\n", (after.bytes - before.bytes) / 1e6,
             least_bytes / 1e6);
}

}  // namespace
}  // namespace weir

int main(int count, char** arguments) {
  try {
    if (count != 3) throw weir::Error("usage: gpu_step_bench MODEL DEPTH");
    weir::count_step(weir::read_checkpoint(arguments[1], weir::families()), std::stoi(arguments[2]));
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}

// Small operations are not dispatched one by one. Those that follow each other on the same rows become the steps of one
// program, which a workgroup runs for each row, in registers. A product of single tokens runs the steps that make its
// input itself, so that it need not wait for them.
#pragma once

#include <optional>
#include <vector>

#include "compute/vulkan/commands.h"
#include "compute/vulkan/pipelines.h"

namespace weir::vulkan {

// As row_program.glsl and rows.comp number them. A product can run those before `quantise`.
enum class RowOperation {
  copy = 1,     // target = source, or in variant 1 the rows of it that the table lists
  norm,         // target = norm(source) * weights, with the factor as epsilon; variant 1 adds, 2 has weights, 3 both
  add,          // target += source
  scale,        // target *= factor
  gate,         // target *= activation(source); the variant is 2 * activation + whether source has one column
  soft_cap,     // the factor is the limit
  mix_experts,  // target = the sum of `count` rows of source, times their weights
  activate,     // target = activation(target); the variant is the activation
  clamp,        // target = source, from the factor to the float whose bits are the distance
  centre,       // target = source - its mean
  quantise,     // a row of target = `group_rows` of source, in 8 bits; the variant is the units of a block
  signed_root,  // target = the signed root of the factor times the sum of source
  rotation,     // target = `count` cosines and sines of the table's position times the weights
  // The rest work on heads.
  rotate,    // turns `count` pairs at `distance`, by a row of source for every `group_rows` heads
  scramble,  // target = scrambled source; variant 1 undoes that
  store,     // writes source to its page; see attention.cpp. Only another may follow it.
  merge      // target = a query's attention, from the partial results in source. It comes first.
};

// What row_program.glsl calls Step.
struct StepArguments {
  Address target = 0;
  Address source = 0;
  Address weights = 0;
  Address table = 0;
  int target_stride = 0;
  int source_stride = 0;
  int columns = 0;
  int count = 0;
  int distance = 0;
  int group_rows = 1;
  float factor = 0;
  int head_bytes = 0;
};

struct RowStep {
  RowOperation operation;
  int variant = 0;
  Tensor target;
  Tensor source;
  Tensor weights;
  StepArguments arguments;  // without what the tensors give

  // The tensor that gives a workgroup its row, and the row's length.
  const Tensor& shape() const {
    using enum RowOperation;
    return operation == quantise || operation == store || operation == signed_root ? source : target;
  }

  bool updates_target() const {
    using enum RowOperation;
    return operation == add || operation == scale || operation == gate || operation == soft_cap ||
           operation == activate || operation == rotate || (operation == norm && variant % 2 == 1);
  }
};

// The columns of a row that a workgroup of kMostThreads holds in one octet of each thread.
inline constexpr int kOctetColumns = 8 * kMostThreads;

// Steps as a shader takes them. Without any, it only makes room for one row of this many columns.
struct CompiledSteps {
  explicit CompiledSteps(int threads = kMostThreads, int columns = 0);

  Constants constants;  // all those of row_program.glsl
  std::vector<StepArguments> arguments;
  Accesses accesses;
  Grid grid;
  Work work;
};

class RowProgram {
 public:
  bool empty() const { return steps_.empty(); }
  // Of its last step, or an empty tensor.
  Tensor last_target() const { return empty() ? Tensor() : steps_.back().target; }

  // Whether the step would read and write what it does in a dispatch of its own.
  bool accepts(const RowStep& step) const;
  void add(RowStep step) { steps_.push_back(std::move(step)); }
  // Whether a command with these accesses must come after it.
  bool precedes(const Accesses& accesses) const;

  // Without what only makes tensors that everyone else has dropped.
  CompiledSteps compile() const;
  // The steps that make `x`, for a product to run. They save nothing.
  std::optional<CompiledSteps> compile_for(const Tensor& x) const;

 private:
  bool is_dropped(const Tensor& x) const;

  std::vector<RowStep> steps_;
};

}  // namespace weir::vulkan

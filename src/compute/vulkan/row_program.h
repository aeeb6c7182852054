// Small operations are not dispatched one by one. Those that follow each other on the same rows become the steps of one
// program, which a workgroup runs for each row: add, norm and quantise cost one dispatch and one barrier together.
#pragma once

#include <cstdint>
#include <vector>

#include "compute/vulkan/commands.h"
#include "compute/vulkan/pipelines.h"

namespace weir::vulkan {

// In the order of rows.comp.
enum class RowOperation {
  copy = 1,     // target = source, or in variant 1 the rows of it that the table lists
  norm,         // target = norm(source) * weights, with the factor as epsilon; variant 1 adds, 2 has weights, 3 both
  add,          // target += source
  scale,        // target *= factor
  gate,         // target *= activation(source); the variant is 2 * activation + whether source has one column
  soft_cap,     // the factor is the limit
  quantise,     // target = source in 8 bits, as integer products take it
  mix_experts,  // target = the sum of `count` rows of source, times their weights
  rotation,     // target = `count` cosines and sines of the table's position times the weights
  rotate,       // turns a head's `count` pairs at `distance`, by a row of source for every `group_rows` heads
  scramble,     // target = scrambled source; variant 1 undoes that
  store,        // writes a head of source to its page; see attention.cpp
  merge,        // target = a query's attention, from the partial results in source
  activate,     // target = activation(target); the variant is the activation
  clamp,        // target = source, from the factor to the float whose bits are the distance
  centre,       // target = source - its mean
  signed_root   // target = the signed root of the factor times the sum of source
};

// What rows.comp calls Step.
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
};

class RowProgram {
 public:
  bool empty() const { return steps_.empty(); }
  // Of its last step, or an empty tensor.
  Tensor last_target() const { return empty() ? Tensor() : steps_.back().target; }

  // Whether the step would read and write what it does in a dispatch of its own.
  bool accepts(const RowStep& step) const;
  void add(RowStep step) { steps_.push_back(std::move(step)); }

  Constants constants() const;
  std::vector<StepArguments> arguments() const;
  // Workgroups along x share long rows, in pieces of this many columns.
  int piece_columns() const;
  Grid grid() const;
  Accesses accesses() const;
  Work work() const;

 private:
  int widest() const;

  std::vector<RowStep> steps_;
};

}  // namespace weir::vulkan

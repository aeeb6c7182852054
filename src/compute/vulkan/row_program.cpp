#include "compute/vulkan/row_program.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "compute/cache.h"

namespace weir::vulkan {
namespace {

constexpr size_t kMostSteps = 6;
constexpr int kPieceColumns = 2048;

// It fixes the order of a norm's sum, so it depends on the step alone.
uint32_t threads_for(const RowStep& step) { return step.shape().columns <= kLargestHead ? 64 : 256; }

// Whether a value depends only on those of its own 32 columns.
bool is_local(const RowStep& step) {
  using enum RowOperation;
  if (step.operation == gate) return step.variant % 2 == 0;
  return step.operation == copy || step.operation == add || step.operation == scale || step.operation == soft_cap ||
         step.operation == quantise || step.operation == mix_experts || step.operation == activate ||
         step.operation == clamp;
}

struct Use {
  const Tensor& tensor;
  bool writes;
  bool own_row;  // each workgroup touches only the row with its number
};

std::array<Use, 3> uses_of(const RowStep& step) {
  using enum RowOperation;
  const bool gathers = step.operation == mix_experts || step.operation == rotate || step.operation == merge ||
                       (step.operation == copy && step.arguments.table != 0);
  return {Use{step.target, true, true}, Use{step.source, false, !gathers}, Use{step.weights, false, false}};
}

bool conflict(const Use& earlier, const Use& later) {
  const Tensor& first = earlier.tensor;
  const Tensor& second = later.tensor;
  if (!first || first.buffer != second.buffer || (!earlier.writes && !later.writes)) return false;
  return !earlier.own_row || !later.own_row || first.offset != second.offset || first.stride != second.stride ||
         first.columns != second.columns;
}

bool is_aligned(const RowStep& step) {
  const auto uses = uses_of(step);
  return step.shape().columns % 4 == 0 && std::all_of(uses.begin(), uses.end(), [](const Use& use) {
           // Nothing reads a single column as vec4.
           return use.tensor.columns == 1 || (use.tensor.offset % 4 == 0 && use.tensor.stride % 4 == 0);
         });
}

}  // namespace

bool RowProgram::accepts(const RowStep& step) const {
  return steps_.size() < kMostSteps && std::all_of(steps_.begin(), steps_.end(), [&](const RowStep& earlier) {
           if (earlier.shape().rows != step.shape().rows || threads_for(earlier) != threads_for(step)) return false;
           for (const Use& first : uses_of(earlier))
             for (const Use& second : uses_of(step))
               if (conflict(first, second)) return false;
           return true;
         });
}

Constants RowProgram::constants() const {
  Constants constants{threads_for(steps_.front()), 0, static_cast<uint32_t>(steps_.size())};
  for (const RowStep& step : steps_) {
    const auto operation = static_cast<uint32_t>(step.operation);
    constants[1] |= 1 << operation;
    constants.push_back(operation | (is_aligned(step) ? 1 : 0) << 8 | step.variant << 9);
  }
  return constants;
}

std::vector<StepArguments> RowProgram::arguments() const {
  std::vector<StepArguments> all;
  for (const RowStep& step : steps_) {
    StepArguments& arguments = all.emplace_back(step.arguments);
    if (step.target) {
      arguments.target = address_of(step.target);
      arguments.target_stride = step.target.stride;
    }
    arguments.source = address_of(step.source);
    arguments.source_stride = step.source.stride;
    arguments.weights = address_of(step.weights);
    arguments.columns = step.shape().columns;
  }
  return all;
}

int RowProgram::widest() const {
  int columns = 0;
  for (const RowStep& step : steps_) columns = std::max(columns, step.shape().columns);
  return columns;
}

int RowProgram::piece_columns() const {
  return std::all_of(steps_.begin(), steps_.end(), is_local) ? kPieceColumns : widest();
}

Grid RowProgram::grid() const { return {divide_up(widest(), piece_columns()), steps_.front().shape().rows}; }

Accesses RowProgram::accesses() const {
  Accesses accesses;
  for (const RowStep& step : steps_)
    for (const Use& use : uses_of(step))
      (use.writes ? accesses.writes : accesses.reads).push_back(use.tensor.buffer.get());
  return accesses;
}

Work RowProgram::work() const {
  Work work;
  for (const RowStep& step : steps_) {
    const Tensor& read = step.operation == RowOperation::merge ? step.source : step.shape();
    work.bytes += 4.0 * read.rows * read.columns;
  }
  return work;
}

}  // namespace weir::vulkan

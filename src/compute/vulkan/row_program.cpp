#include "compute/vulkan/row_program.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/arithmetic.h"
#include "compute/cache.h"

namespace weir::vulkan {
namespace {

constexpr size_t kMostSteps = 8;
constexpr size_t kMostSlots = 16;
constexpr int kHeadThreads = 64;
// Of a thread, in all slots. Loading more at once, or holding longer rows beside weights, would spill registers.
constexpr int kMostEarlyOctets = 8;
constexpr int kMostProductOctets = 3;
constexpr int kLongestSummedRow = 1 << 15;

// As row_program.glsl reads it.
struct StepCode {
  uint32_t operation : 5;
  uint32_t is_aligned : 1;
  uint32_t variant : 6;
 uint32_t slots : 12;  // of the target, the source and the weights
  uint32_t loads : 3;  // likewise
  uint32_t saves : 5;
};

// Whether a value depends only on those of its own 256 columns.
bool is_local(const RowStep& step) {
  using enum RowOperation;
  return step.operation != norm && step.operation != centre && step.operation != signed_root;
}

struct Use {
  const Tensor& tensor;
  bool reads;
  bool writes;
  bool is_held;  // in registers, where each workgroup has its own row
};

// Of the target, the source and the weights.
std::array<Use, 3> uses_of(const RowStep& step) {
  using enum RowOperation;
  const auto is_any = [&](auto... operations) { return ((step.operation == operations) || ...); };
  const bool gathers = is_any(mix_experts, rotate, merge) || (is_any(copy, gate) && step.variant % 2 == 1);
  return {Use{step.target, step.updates_target(), true, !is_any(quantise, signed_root, store)},
          Use{step.source, true, false, step.source && !gathers},
          Use{step.weights, true, false, step.weights && is_any(norm)}};
}

bool is_same_view(const Tensor& first, const Tensor& second) {
  return first.buffer == second.buffer && first.offset == second.offset && first.rows == second.rows &&
         first.columns == second.columns && (first.stride == second.stride || first.rows == 1);
}

bool lie_side_by_side(const Tensor& first, const Tensor& second) {
  const auto [left, right] = first.offset < second.offset ? std::pair(&first, &second) : std::pair(&second, &first);
  const size_t distance = right->offset - left->offset;
  return first.stride == second.stride && distance >= static_cast<size_t>(left->columns) &&
         distance + right->columns <= static_cast<size_t>(first.stride);
}

bool conflict(const Use& earlier, const Use& later) {
  const Tensor& first = earlier.tensor;
  const Tensor& second = later.tensor;
  if (!first || first.buffer != second.buffer || (!earlier.writes && !later.writes)) return false;
  return !lie_side_by_side(first, second) && !(earlier.is_held && later.is_held && is_same_view(first, second));
}

bool is_aligned(const RowStep& step) {
  const auto is_reachable = [](const Tensor& x) { return x.offset % 4 == 0 && (x.stride % 4 == 0 || x.rows == 1); };
  const bool reads_rows = step.operation == RowOperation::copy || step.operation == RowOperation::mix_experts;
  return step.shape().columns % 8 == 0 && (!reads_rows || is_reachable(step.source)) &&
         std::ranges::all_of(uses_of(step), [&](const Use& use) { return !use.is_held || is_reachable(use.tensor); });
}

// Whether a workgroup can take several of its rows at once. Any sum is then among at most 32 threads.
bool runs_side_by_side(const RowStep& step) {
  const auto columns = static_cast<unsigned>(step.shape().columns);
  const bool sums = step.operation == RowOperation::norm && std::has_single_bit(columns) && columns <= 256;
  return (sums || is_local(step)) && is_aligned(step) &&
         std::ranges::all_of(uses_of(step), [](const Use& use) { return !use.tensor || use.is_held; });
}

// Views of tensors, each once.
class Views {
 public:
  size_t size() const { return views_.size(); }
  size_t find(const Tensor& x) const {
    return std::ranges::find_if(views_, [&](const Tensor* view) { return is_same_view(*view, x); }) - views_.begin();
  }
  bool has(const Tensor& x) const { return find(x) < size(); }
  void add(const Tensor& x) {
    if (!has(x)) views_.push_back(&x);
  }
  void remove(const Tensor& x) {
    if (has(x)) views_.erase(views_.begin() + static_cast<ptrdiff_t>(find(x)));
  }

 private:
  std::vector<const Tensor*> views_;
};

struct KeptStep {
  const RowStep* step;
  bool saves;
};

// The steps that lead to `wanted`, and to the results that `is_saved` names.
template <typename IsSaved>
std::vector<KeptStep> keep_steps(const std::vector<RowStep>& steps, Views wanted, const IsSaved& is_saved) {
  std::vector<KeptStep> kept;
  Views overwritten;
  for (size_t index = steps.size(); index-- > 0;) {
    const RowStep& step = steps[index];
    const auto uses = uses_of(step);
    const bool saves = is_saved(step) && !(uses[0].is_held && overwritten.has(step.target));
    overwritten.add(step.target);
    if (!saves && !wanted.has(step.target)) continue;
    kept.push_back({&step, saves && uses[0].is_held});
    wanted.remove(step.target);
    for (const Use& use : uses)
      if (use.is_held && use.reads) wanted.add(use.tensor);
  }
  std::ranges::reverse(kept);
  return kept;
}

StepArguments arguments_of(const RowStep& step) {
  StepArguments arguments = step.arguments;
  if (step.target) {
    arguments.target = address_of(step.target);
    arguments.target_stride = step.target.stride;
  }
  arguments.source = address_of(step.source);
  arguments.source_stride = step.source.stride;
  arguments.weights = address_of(step.weights);
  arguments.columns = step.shape().columns;
  return arguments;
}

enum ProgramConstant {
  kThreadsAt,
  kOperationsAt,
  kStepCountAt,
  kOctetsAt,
  kSlotsAt,
  kLoadsEarlyAt,
  kFirstStepAt,
  kMixedExpertsAt = kFirstStepAt + kMostSteps,
  kHeadColumnsAt,
  kProgramConstants
};

void add_steps(std::span<const KeptStep> steps, CompiledSteps& compiled) {
  Constants& constants = compiled.constants;
  Views slots;
  for (const auto [step, saves] : steps) {
    StepCode code{static_cast<uint32_t>(step->operation), is_aligned(*step), static_cast<uint32_t>(step->variant)};
    code.saves = saves;
    const auto uses = uses_of(*step);
    // The target last, since it may be the source too.
    for (const int index : {1, 2, 0}) {
      const Use& use = uses[index];
      const bool loads = use.reads && !(use.is_held && slots.has(use.tensor));
      if (loads) compiled.accesses.reads.push_back(use.tensor.buffer.get());
      if (use.writes && (saves || !use.is_held)) compiled.accesses.writes.push_back(use.tensor.buffer.get());
      if (loads) compiled.work.bytes += 4.0 * use.tensor.rows * use.tensor.columns;
      if (!use.is_held) continue;
      slots.add(use.tensor);
      code.slots |= slots.find(use.tensor) << 4 * index;
      code.loads |= (loads ? 1 : 0) << index;
    }
    constants[kOperationsAt] |= 1 << code.operation;
    if (step->operation == RowOperation::mix_experts) constants[kMixedExpertsAt] = step->arguments.count;
    constants[kFirstStepAt + constants[kStepCountAt]++] = std::bit_cast<int>(code);
    compiled.arguments.push_back(arguments_of(*step));
  }
  constants[kSlotsAt] = static_cast<int>(slots.size());
  constants[kLoadsEarlyAt] = constants[kSlotsAt] * constants[kOctetsAt] <= kMostEarlyOctets ? 1 : 0;
}

}  // namespace

CompiledSteps::CompiledSteps(int threads, int columns) : constants(kProgramConstants) {
  constants[kThreadsAt] = threads;
  constants[kOctetsAt] = std::max(1, divide_up(columns, 8 * threads));
  constants[kSlotsAt] = 1;
}

bool RowProgram::accepts(const RowStep& step) const {
  const Tensor& shape = step.shape();
  Views slots;
  for (const Use& use : uses_of(step))
    if (use.is_held) slots.add(use.tensor);
  for (const RowStep& earlier : steps_) {
    const Tensor& other = earlier.shape();
    if (step.operation == RowOperation::merge ||
        (step.operation == RowOperation::mix_experts && earlier.operation == step.operation))
      return false;
    if (other.rows != shape.rows || (other.columns <= kLargestHead) != (shape.columns <= kLargestHead)) return false;
    const bool is_as_long = divide_up(other.columns, kOctetColumns) == divide_up(shape.columns, kOctetColumns);
    if (!is_as_long && !(is_local(earlier) && is_local(step))) return false;
    for (const Use& first : uses_of(earlier)) {
      if (first.is_held) slots.add(first.tensor);
      for (const Use& second : uses_of(step))
        if (conflict(first, second)) return false;
    }
  }
  return steps_.size() < kMostSteps && slots.size() <= kMostSlots;
}

bool RowProgram::precedes(const Accesses& accesses) const {
  for (const RowStep& step : steps_) {
    for (const Use& use : uses_of(step)) {
      const auto is_in = [&](const auto& buffers) { return std::ranges::count(buffers, use.tensor.buffer.get()) > 0; };
      if (use.tensor && (is_in(accesses.writes) || (use.writes && is_in(accesses.reads)))) return true;
    }
  }
  return false;
}

bool RowProgram::is_dropped(const Tensor& x) const {
  long own = 0;
  for (const RowStep& step : steps_)
    for (const Use& use : uses_of(step)) own += use.tensor.buffer == x.buffer ? 1 : 0;
  return x && x.buffer.use_count() == own;
}

CompiledSteps RowProgram::compile() const {
  const auto kept = keep_steps(steps_, {}, [&](const RowStep& step) { return !is_dropped(step.target); });
  int columns = 0;
  bool is_all_local = true;
  for (const KeptStep& one : kept) {
    columns = std::max(columns, one.step->shape().columns);
    is_all_local = is_all_local && is_local(*one.step);
  }
  if (!is_all_local && columns > kLongestSummedRow)
    throw Error("a GPU sums rows of up to {} values, not {}", kLongestSummedRow, columns);
  CompiledSteps compiled(columns <= kLargestHead ? kHeadThreads : kMostThreads, is_all_local ? 0 : columns);
  add_steps(kept, compiled);
  compiled.grid = {is_all_local ? divide_up(columns, kOctetColumns) : 1, steps_.front().shape().rows};
  return compiled;
}

std::optional<CompiledSteps> RowProgram::compile_for(const Tensor& x) const {
  // It may have been made a head at a time.
  const Tensor made = last_target();
  const bool by_head =
      made.buffer == x.buffer && made.columns < x.columns && x.columns % made.columns == 0 && x.stride == x.columns;
  const Tensor view = by_head ? x.with_columns(made.columns) : x;
  Views wanted;
  wanted.add(view);
  const auto kept = keep_steps(steps_, wanted, [](const RowStep& /*step*/) { return false; });
  const auto is_special = [&](const KeptStep& one) {
    return one.step->operation >= RowOperation::quantise || (by_head && !runs_side_by_side(*one.step));
  };
  if (kept.empty() || x.columns > kMostProductOctets * kOctetColumns || std::ranges::any_of(kept, is_special))
    return std::nullopt;
  CompiledSteps compiled(kMostThreads, x.columns);
  add_steps(kept, compiled);
  if (by_head) {
    compiled.constants[kHeadColumnsAt] = view.columns;
    for (StepArguments& arguments : compiled.arguments) arguments.group_rows = x.columns / view.columns;
  }
  return compiled;
}

}  // namespace weir::vulkan

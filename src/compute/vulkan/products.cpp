// Products, networks and experts whose matrices are on the device.

#include <algorithm>

#include "compute/vulkan/device_matrix.h"
#include "compute/vulkan/operations.h"
#include "compute/vulkan/product.h"

namespace weir::vulkan {
namespace {

const PanelStack& stack_of(const Matrix& matrix) { return static_cast<const DeviceMatrix&>(matrix).stack(); }

// Products of one input.
class Products {
 public:
  Products(Workspace& workspace, const Tensor& x, const TokenPlan& plan)
      : workspace_(workspace), inputs_(workspace, x), plan_(plan) {}

  std::vector<Tensor> multiply_all(std::span<const Matrix* const> matrices) {
    for (const Matrix* matrix : matrices) prepare_product(workspace_, {stack_of(*matrix)}, plan_, inputs_);
    std::vector<Tensor> outputs;
    outputs.reserve(matrices.size());
    for (const Matrix* matrix : matrices) outputs.push_back(multiply(*matrix, matrix->rows));
    return outputs;
  }

  Tensor multiply(const Matrix& matrix, int columns, std::span<const WantedRows> ranges = {}) {
    Tensor output = run({.weights = stack_of(matrix), .ranges = ranges}, columns);
    if (matrix.update_down && output.rows > 0) {
      const Tensor narrow = multiply(*matrix.update_down, matrix.update_down->rows);
      const Tensor update = Products(workspace_, narrow, plan_).multiply(*matrix.update_up, columns, ranges);
      workspace_.add_step({RowOperation::add, 0, output, update});
    }
    return output;
  }

  // activation(gate(x)) * up(x)
  Tensor widen(const FeedForward& weights) {
    const PanelStack& up = stack_of(*weights.up);
    const PanelStack& gate = stack_of(*weights.gate);
    if (is_quantised(up.type) && up.is_like(gate) && !weights.up->update_down && !weights.gate->update_down)
      return run({up, &gate, weights.activation}, up.rows);
    const Matrix* const matrices[]{weights.up.get(), weights.gate.get()};
    const std::vector<Tensor> hidden = multiply_all(matrices);
    workspace_.add_step(gate_step(hidden[0], hidden[1], weights.activation));
    return hidden[0];
  }

 private:
  Tensor run(const Product& product, int columns) {
    Tensor output = workspace_.tensor(plan_.choices, columns);
    dispatch_product(workspace_, product, plan_, inputs_, output);
    return output;
  }

  Workspace& workspace_;
  ProductInputs inputs_;
  const TokenPlan& plan_;
};

Tensor run_network(Workspace& workspace, const Tensor& x, const FeedForward& weights, const TokenPlan& plan) {
  const Tensor hidden = Products(workspace, x, plan).widen(weights);
  return Products(workspace, hidden, plan).multiply(*weights.down, weights.down->rows);
}

TokenPlan plan_choices(Workspace& workspace, int tokens, int used, int experts) {
  const int choices = tokens * used;
  TokenPlan plan{.tokens = tokens,
                 .group_tokens = group_size(int64_t{choices} * workspace.rehearsal.row_factor / experts),
                 .choices = choices};
  if (tokens == 1 && workspace.rehearsal.row_factor == 1) plan.group_tokens = 1;
  plan.routing = plan.group_tokens == 1 ? Routing::single_choices : Routing::groups;
  plan.groups = std::min(choices, experts + choices / plan.group_tokens);
  plan.table_owner =
      workspace.tensor(1, plan.routing == Routing::groups ? 1 + experts * (1 + tokens) + plan.groups : choices);
  plan.table = address_of(plan.table_owner);
  return plan;
}

}  // namespace

std::vector<Tensor> project(Workspace& workspace, const Tensor& x, std::span<const Matrix* const> matrices) {
  return Products(workspace, x, plan_tokens(workspace, x.rows)).multiply_all(matrices);
}

Tensor multiply_ranges(Workspace& workspace, const Tensor& x, const Matrix& matrix, std::span<const RowRange> ranges) {
  std::vector<WantedRows> pieces;
  int columns = 0;
  for (const auto [first, count] : ranges) {
    for (int row = first; row < first + count; row = pieces.back().end)
      pieces.push_back({row, std::min(first + count, round_up(row + 1, kRangeRows)), columns + row - first});
    columns += count;
  }
  return Products(workspace, x, plan_tokens(workspace, x.rows, kFewTokens)).multiply(matrix, columns, pieces);
}

Tensor feed_forward(Workspace& workspace, const Tensor& x, const FeedForward& weights) {
  return run_network(workspace, x, weights, plan_tokens(workspace, x.rows));
}

Tensor experts(Workspace& workspace, const Tensor& x, const Tensor& router_logits, const FeedForward& weights,
               const RoutingOptions& options) {
  Tensor result = workspace.tensor(x.rows, weights.down->rows);
  if (x.rows == 0) return result;
  const int count = weights.up->count;
  const int used = options.experts_used;
  const TokenPlan plan = plan_choices(workspace, x.rows, used, count);
  const Tensor shares = workspace.tensor(plan.choices, 1);

  struct Arguments {
    Address logits;
    Address scales;
    Address weights;
    Address routing;
    int logit_stride;
    int tokens;
    int group_tokens;
  };
  const bool has_groups = plan.routing == Routing::groups;
  if (has_groups) workspace.clear(*plan.table_owner.buffer);
  workspace.dispatch(Shader::route, {count, used, options.expert_scales ? 1 : 0, +has_groups},
                     Arguments{address_of(router_logits), address_of(options.expert_scales), address_of(shares),
                               plan.table, router_logits.stride, x.rows, plan.group_tokens},
                     {1, x.rows},
                     {{router_logits.buffer.get(), options.expert_scales.buffer.get()},
                      {shares.buffer.get(), plan.table_owner.buffer.get()}},
                     {4.0 * x.rows * count, 4.0 * x.rows * count * count});
  workspace.add_step(mix_step(result, run_network(workspace, x, weights, plan), shares));
  return result;
}

}  // namespace weir::vulkan

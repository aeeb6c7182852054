#include "compute/vulkan/product.h"

#include <algorithm>
#include <array>
#include <bit>

#include "compute/checks.h"
#include "compute/panel_layout.h"

namespace weir::vulkan {
namespace {

// As in quantised_inputs.glsl.
constexpr int kSpanColumns = 256;
constexpr int kSpanFloats = 88;

// Workgroups that make their own inputs repeat that work, so there are no more of them than fill a large GPU.
constexpr int kMostOwnWorkgroups = 512;

// As in product.glsl.
struct ProductArguments {
  std::array<Address, 4> stacks;
  Address inputs;
  Address outputs;
  Address table;
  int slab_shift;
  int panel_bytes;
  int rows;
  int columns;
  int tokens;
  int input_stride;
  int output_stride;
  int experts;
  int outputs_per_input;
  int task_tiles;
  int group_parts;
  int scales_offset;
  int slabs_offset;
};

void add_format(const PanelStack& stack, Constants& constants) {
  const BlockFormat format = block_format(stack.type);
  constants.insert(constants.end(), {format.code_bits, format.zero, format.values / kUnitValues, format.group,
                                     format.group_scale_bits, +format.has_minimum, +format.exponent_scale,
                                     std::bit_cast<int>(format.unit), +format.float8_scales, +format.has_table});
  for (const int word : std::bit_cast<std::array<int, 4>>(format.table)) constants.push_back(word);
  if (stack.is_compact) {
    const CompactLayout layout(format);
    constants.insert(constants.end(),
                     {layout.words, layout.high_bits, layout.first_high, layout.first_scale, layout.first_sign});
  } else {
    constants.resize(constants.size() + 5);
  }
}

ProductShape shape_of(const Workspace& workspace, const Product& product, const TokenPlan& plan,
                      const ProductInputs& inputs) {
  require_shape("project", inputs.floats(), inputs.floats().rows, product.weights.columns);
  return shape_product(workspace.gpu(), product.weights,
                       {plan.group_tokens, product.gate != nullptr, !product.ranges.empty(),
                        inputs.is_aligned() && !workspace.rehearsal.is_plain});
}

}  // namespace

TokenPlan plan_tokens(const Workspace& workspace, int tokens, int most_group_tokens) {
  const int group_tokens = std::min(most_group_tokens, group_size(int64_t{tokens} * workspace.rehearsal.row_factor));
  return {tokens, group_tokens, divide_up(tokens, group_tokens)};
}

const Tensor& ProductInputs::form_for(WeightType type) {
  const int block = describe(type).block_values;
  if (block == 1) return x_;
  Tensor& quantised = quantised_[block];
  if (quantised) return quantised;
  quantised = workspace_.tensor(x_.rows, divide_up(x_.columns, kSpanColumns) * kSpanFloats);
  // Where x has just been made a head at a time, that program can go on to quantise it.
  const Tensor made = workspace_.last_target();
  const bool by_head = made.buffer == x_.buffer && made.columns % block == 0 && x_.columns % made.columns == 0 &&
                       x_.stride == x_.columns;
  const Tensor source = by_head ? x_.with_columns(made.columns) : x_;
  workspace_.add_step({RowOperation::quantise,
                       block / kUnitValues,
                       quantised,
                       source,
                       {},
                       {.group_rows = x_.columns / source.columns}});
  return quantised;
}

void prepare_product(Workspace& workspace, const Product& product, const TokenPlan& plan, ProductInputs& inputs) {
  if (shape_of(workspace, product, plan, inputs).own_columns == 0) inputs.form_for(product.weights.type);
}

void dispatch_product(Workspace& workspace, const Product& product, const TokenPlan& plan, ProductInputs& inputs,
                      const Tensor& output) {
  const ProductShape shape = shape_of(workspace, product, plan, inputs);
  if (output.rows == 0 || output.columns == 0) return;
  const PanelStack& weights = product.weights;
  const PanelStack& gate = product.gate != nullptr ? *product.gate : weights;
  const Tensor& x = shape.own_columns > 0 ? inputs.floats() : inputs.form_for(weights.type);

  Accesses accesses{weights.buffers, {output.buffer.get()}};
  if (product.gate != nullptr) accesses.reads.insert(accesses.reads.end(), gate.buffers.begin(), gate.buffers.end());
  accesses.reads.push_back(plan.table_owner.buffer.get());
  std::optional<CompiledSteps> steps = shape.own_columns > 0 ? workspace.steps_for(x, accesses) : std::nullopt;
  if (steps) {
    accesses.reads.insert(accesses.reads.end(), steps->accesses.reads.begin(), steps->accesses.reads.end());
  } else {
    accesses.reads.push_back(x.buffer.get());
  }

  Constants constants = steps ? std::move(steps->constants) : CompiledSteps(shape.threads, shape.own_columns).constants;
  constants.insert(constants.end(),
                   {shape.tokens, shape.rows, weights.panel_rows, static_cast<int>(plan.routing),
                    +!product.ranges.empty(), +(product.gate != nullptr), static_cast<int>(product.activation),
                    shape.own_columns, shape.row_fragments, shape.token_fragments});
  if (is_quantised(weights.type)) {
    add_format(weights, constants);
    constants.insert(constants.end(), shape.last_constants.begin(), shape.last_constants.end());
  } else {
    constants.insert(constants.end(),
                     {describe(weights.type).block_bytes, +(weights.type == WeightType::bf16), +inputs.is_aligned()});
  }

  const int matrices = product.gate != nullptr ? 2 : 1;
  const int tiles =
      product.ranges.empty() ? divide_up(weights.rows, shape.rows / matrices) : static_cast<int>(product.ranges.size());
  const int task_tiles = shape.own_columns == 0 || !product.ranges.empty()
                             ? 1
                             : divide_up(tiles, std::max(1, kMostOwnWorkgroups / plan.groups));
  const ProductArguments arguments{
      .stacks = {weights.first_slab, weights.extras, gate.first_slab, gate.extras},
      .inputs = steps ? workspace.table(steps->arguments) : address_of(x),
      .outputs = address_of(output),
      .table = product.ranges.empty() ? plan.table
                                      : workspace.table(std::vector(product.ranges.begin(), product.ranges.end())),
      .slab_shift = weights.slab_shift,
      .panel_bytes = static_cast<int>(weights.panel_bytes),
      .rows = weights.rows,
      .columns = weights.columns,
      .tokens = plan.tokens,
      .input_stride = x.stride,
      .output_stride = output.stride,
      .experts = weights.count,
      .outputs_per_input = output.rows / x.rows,
      .task_tiles = task_tiles,
      .group_parts = plan.group_tokens / shape.tokens,
      .scales_offset = static_cast<int>(weights.scales_offset()),
      .slabs_offset = static_cast<int>(weights.slabs_offset())};
  const double rows_read = 1.0 * matrices * output.columns;
  const int stack_reads = plan.routing == Routing::none ? 1 : std::min(weights.count, plan.choices);
  const Work work{rows_read * stack_reads * static_cast<double>(weights.panel_bytes) / weights.panel_rows +
                      4.0 * x.rows * x.columns,
                  (is_quantised(weights.type) ? 1.0 : 4.0) * rows_read * plan.choices * weights.columns};
  const Grid grid{plan.groups * arguments.group_parts, divide_up(tiles, task_tiles)};
  if (steps) {
    workspace.dispatch_ahead(shape.shader, std::move(constants), arguments, grid, accesses, work);
  } else {
    workspace.dispatch(shape.shader, std::move(constants), arguments, grid, accesses, work);
  }
}

}  // namespace weir::vulkan

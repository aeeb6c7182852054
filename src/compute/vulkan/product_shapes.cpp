#include "compute/vulkan/product_shapes.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "compute/panel_layout.h"
#include "compute/vulkan/float_panels.h"
#include "compute/vulkan/row_program.h"

namespace weir::vulkan {
namespace {

constexpr int kSmallTileTokens = 32;
constexpr int kTileRows = 64;
constexpr int kSpanUnits = 8;
// For what the shaders declare besides their large arrays.
constexpr size_t kSpareBytes = 4608;

// A workgroup's own inputs take registers on their way, and then shared memory.
constexpr int kMostOwnColumns = 8 * kOctetColumns;
constexpr int kMostOwnFloats = 3 * kOctetColumns;
constexpr int64_t kLeastPairedItems = 1 << 15;
// Of shared memory, which then leaves room for eight waves on RDNA.
constexpr size_t kMostPairedBytes = size_t{27} << 10;

int minimums_in(const BlockFormat& format, int units) {
  return format.has_minimum ? units * kUnitValues / format.group : 0;
}

ProductShape shape_few(const Gpu& gpu, const PanelStack& stack, const ProductUse& use) {
  const BlockFormat format = block_format(stack.type);
  // Long items leave a thread with few registers no room for the inputs of four tokens.
  const bool is_crowded = gpu.has_few_registers && format.values == 256 && (stack.is_compact || format.code_bits > 4);
  const int tokens = is_crowded ? 1 : use.group_tokens;
  const int item_units = std::max(4, format.values / kUnitValues);
  const int item_floats = (tokens + 1) * item_units * kUnitValues / format.values + minimums_in(format, item_units);
  const size_t item_bytes = sizeof(float) * item_floats * kMostThreads;
  const int own_columns = round_up(stack.columns, kOctetColumns);
  const size_t input_bytes = size_t{44} * own_columns / kUnitValues;
  const bool makes_inputs = use.may_make_inputs && use.group_tokens == 1 && own_columns <= kMostOwnColumns &&
                            item_bytes + input_bytes + kSpareBytes <= gpu.workgroup_bytes;

  // Two rows share a thread's loads, where enough threads are left to fill a large GPU.
  const int items = divide_up(stack.columns, item_units * kUnitValues);
  const int64_t all_items = int64_t{items} * stack.rows * (use.is_gated ? 2 : 1);
  const bool holds_two = all_items >= kLeastPairedItems && !stack.is_compact && !use.has_ranges &&
                         !gpu.has_few_registers && (!makes_inputs || own_columns <= 3 * kOctetColumns) &&
                         2 * item_bytes + (makes_inputs ? input_bytes : 0) <= kMostPairedBytes;
  const int held_rows = holds_two ? 2 : 1;
  // As many rows as fit in one round, but whole panels.
  const int rows = std::clamp<int>(std::bit_floor<unsigned>(held_rows * kMostThreads / items),
                                   stack.panel_rows * (use.is_gated ? 2 : 1), kMostThreads / tokens);
  return {.shader = gpu.has_integer_dot ? Shader::dot_few : Shader::integer_few,
          .tokens = tokens,
          .rows = use.has_ranges ? kRangeRows : rows,
          .own_columns = makes_inputs ? own_columns : 0,
          .last_constants = {held_rows, +gpu.has_mixed_dot, +!gpu.has_few_registers}};
}

std::optional<ProductShape> shape_matrices(const Gpu& gpu, const BlockFormat& format, int tokens) {
  if (!gpu.uses_matrices()) return std::nullopt;
  if (gpu.has_few_registers) tokens = kSmallTileTokens;
  const Fragment fragment = gpu.fragment.value_or(Fragment());
  ProductShape shape{.shader = Shader::matrix_many,
                     .threads = gpu.has_few_registers ? kMostThreads : kMostThreads / 2,
                     .tokens = tokens,
                     .rows = kTileRows,
                     .row_fragments = gpu.has_few_registers ? 1 : 2};
  const int row_owners = shape.rows / shape.row_fragments / fragment.rows;
  const int token_owners = shape.threads / gpu.subgroup_size / row_owners;
  if (token_owners == 0 || token_owners * fragment.tokens > tokens) return std::nullopt;
  shape.token_fragments = tokens / token_owners / fragment.tokens;

  const int unrolled_units = gpu.has_few_registers ? 1 : std::min(4, format.values / kUnitValues);
  shape.last_constants = {fragment.rows, fragment.tokens, fragment.depth, unrolled_units};

  const int blocks = kSpanUnits * kUnitValues / format.values;
  const int minimums = minimums_in(format, kSpanUnits);
  const int group_scales = format.group < format.values ? kSpanUnits * kUnitValues / format.group : 0;
  const int row_words = (fragment.depth > format.group ? 52 : 36) + blocks + group_scales + minimums;
  const size_t shared_bytes = 4 * (shape.rows * row_words + tokens * (36 + blocks + minimums)) + 64;
  return shared_bytes <= gpu.workgroup_bytes ? std::optional(shape) : std::nullopt;
}

// A thread has four rows by four tokens, or by two.
ProductShape shape_tiles(const Gpu& gpu, Shader shader, int tokens) {
  if (gpu.has_few_registers)
    return {.shader = shader, .tokens = kSmallTileTokens, .rows = kTileRows, .token_fragments = 2};
  return {shader, 4 * tokens, tokens, kTileRows};
}

}  // namespace

int group_size(int64_t tokens) {
  if (tokens <= 1) return 1;
  if (tokens <= int64_t{3} * kFewTokens) return kFewTokens;
  return tokens <= int64_t{3} * kSmallTileTokens ? kSmallTileTokens : 2 * kSmallTileTokens;
}

ProductShape shape_product(const Gpu& gpu, const PanelStack& stack, const ProductUse& use) {
  const int group_tokens = use.group_tokens;
  const bool is_tiled = group_tokens > kFewTokens;
  if (!is_quantised(stack.type)) {
    if (is_tiled) return shape_tiles(gpu, Shader::float_many, group_tokens);
    const bool makes_inputs = use.may_make_inputs && group_tokens == 1 && stack.columns <= kMostOwnFloats;
    return {Shader::float_few, kMostThreads, group_tokens, kFloatPanelRows,
            makes_inputs ? round_up(stack.columns, kOctetColumns) : 0};
  }
  if (!is_tiled) return shape_few(gpu, stack, use);
  return shape_matrices(gpu, block_format(stack.type), group_tokens)
      .value_or(shape_tiles(gpu, gpu.has_integer_dot ? Shader::dot_many : Shader::integer_many, group_tokens));
}

}  // namespace weir::vulkan

#include "compute/vulkan/streaming.h"

#include <algorithm>

#include "compute/vulkan/product_shapes.h"

namespace weir::vulkan {
namespace {

// Of one matrix, with the padding of a slab. A gate's piece fits in the staging memory beside it.
constexpr size_t kPieceBytes = kMostStagedBytes / 2;
// Only the shaders with tiles fit every size of the CPU's panels well.
constexpr int kLeastGroupRows = 4 * kFewTokens;

}  // namespace

bool can_stream(const cpu::PanelMatrix& matrix) {
  return is_quantised(matrix.type()) && !matrix.update_down && !matrix.streamed() &&
         matrix.panel_bytes() + kSlabPadding <= kPieceBytes;
}

Streaming::Streaming(Workspace& workspace, ThreadPool& threads, int rows, std::vector<std::vector<int>> choosers)
    : workspace_(workspace), threads_(threads), rows_(rows), choosers_(std::move(choosers)) {
  for (int matrix = 0; matrix < std::ssize(choosers_); ++matrix)
    if (!choosers_[matrix].empty()) chosen_.push_back(matrix);
  if (choosers_.empty()) chosen_ = {0};
  const int64_t met = int64_t{rows} * workspace.rehearsal.row_factor / std::ssize(chosen_);
  group_tokens_ = group_size(std::max<int64_t>(kLeastGroupRows, met));
}

Tensor Streaming::multiply(const Tensor& x, const cpu::PanelMatrix& matrix, const cpu::PanelMatrix* gate,
                           Activation activation) {
  if (!inputs_ || inputs_->floats().buffer != x.buffer) inputs_.emplace(workspace_, x);
  Tensor output = workspace_.tensor(rows_, matrix.rows);
  const size_t piece_bytes = std::min(kPieceBytes, workspace_.gpu().largest_buffer);
  const int most_panels = std::max(1, static_cast<int>((piece_bytes - kSlabPadding) / matrix.panel_bytes()));
  const size_t most_matrices = std::max(1, most_panels / matrix.panels());
  const auto take_room = [&] { return workspace_.tensor(1, static_cast<int>(piece_bytes / sizeof(float))).buffer; };
  for (size_t first = 0; first < chosen_.size(); first += most_matrices) {
    const auto matrices = std::span(chosen_).subspan(first, std::min(most_matrices, chosen_.size() - first));
    for (int panel = 0; panel < matrix.panels(); panel += most_panels) {
      const Piece piece{matrices, panel, std::min(most_panels, matrix.panels() - panel)};
      const std::shared_ptr<Buffer> rooms[]{take_room(), gate != nullptr ? take_room() : nullptr};
      const PanelStack weights = send(matrix, piece, *rooms[0]);
      const std::optional<PanelStack> gates = rooms[1] ? std::optional(send(*gate, piece, *rooms[1])) : std::nullopt;
      dispatch_product(workspace_, {weights, gates ? &*gates : nullptr, activation}, plan(matrices), *inputs_,
                       output.slice_columns(panel * matrix.panel_rows(), weights.rows));
    }
  }
  return output;
}

PanelStack Streaming::send(const cpu::PanelMatrix& matrix, const Piece& piece, const Buffer& room) {
  const size_t panel_bytes = matrix.panel_bytes();
  const int count = static_cast<int>(piece.matrices.size());
  const Uploads::Room staged = workspace_.stage(panel_bytes * count * piece.panels);
  std::vector scratches(threads_.size(), std::vector<float>(matrix.scratch_floats()));
  threads_.run(count * piece.panels, [&](int index, int thread) {
    const std::byte* const panel = matrix.find_panel(
        piece.matrices[index / piece.panels], piece.first_panel + index % piece.panels, scratches[thread].data());
    std::copy_n(panel, panel_bytes, &staged.bytes[panel_bytes * index]);
  });
  workspace_.copy(staged.location, room, staged.bytes.size());

  const int first_row = piece.first_panel * matrix.panel_rows();
  PanelStack stack{.type = matrix.type(),
                   .is_compact = matrix.is_compact(),
                   .panel_rows = matrix.panel_rows(),
                   .panel_bytes = panel_bytes,
                   .rows = std::min(matrix.rows - first_row, piece.panels * matrix.panel_rows()),
                   .columns = matrix.columns,
                   .count = count,
                   .first_slab = on_device(room).address(),
                   .buffers = {&room}};
  std::vector<float> scales;
  for (const int index : piece.matrices) scales.push_back(matrix.scale(index));
  stack.extras = workspace_.table(stack.make_extras(scales, {&stack.first_slab, 1}));
  return stack;
}

// The table is what route.comp would write for these matrices alone.
TokenPlan Streaming::plan(std::span<const int> matrices) {
  if (choosers_.empty()) return {rows_, group_tokens_, divide_up(rows_, group_tokens_)};
  TokenPlan plan{.group_tokens = group_tokens_, .routing = Routing::groups};
  std::vector<int> table(1);
  for (const int matrix : matrices) {
    plan.choices += table.emplace_back(static_cast<int>(choosers_[matrix].size()));
    plan.tokens = std::max(plan.tokens, table.back());
  }
  for (const int matrix : matrices) {
    table.insert(table.end(), choosers_[matrix].begin(), choosers_[matrix].end());
    table.resize(table.size() + plan.tokens - choosers_[matrix].size());
  }
  for (int index = 0; index < std::ssize(matrices); ++index)
    for (int first = 0; first < table[1 + index]; first += group_tokens_, ++plan.groups)
      table.push_back(index * plan.tokens + first);
  table[0] = plan.groups;
  plan.table = workspace_.table(table);
  return plan;
}

}  // namespace weir::vulkan

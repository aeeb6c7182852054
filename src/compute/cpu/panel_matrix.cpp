#include "compute/cpu/panel_matrix.h"

#include "base/os/mapped_file.h"
#include "compute/panel_layout.h"
#include "compute/panel_packing.h"

namespace weir::cpu {

PanelMatrix::PanelMatrix(Workspace& workspace, WeightArena& arena, const WeightData& data, const MatrixOptions& options)
    : Matrix(data),
      kernels_(workspace.kernels),
      type_(options.type),
      // Packing and expanding the compact form is quicker than packing the wide one.
      compact_(runs_compact(type_, options.compact || !options.repack)),
      panel_rows_(workspace.kernels.panel_rows),
      panel_bytes_(panel_rows_ * repacked_row_bytes(type_, columns, compact_)),
      scales_(data.scales),
      source_(data) {
  if (options.resident_share < 1 && data.mapped) {
    const int slots = static_cast<int>(options.resident_share * count);
    streamed_ = std::make_shared<StreamedStack>(StreamedStack{data, Residency(count, slots)});
    packed_ = arena.take(panel_bytes_ * panels() * slots);
  } else if (options.repack) {
    repack(workspace, arena);
  }
}

void PanelMatrix::supply(Workspace& workspace, int matrix, const std::byte* stored) {
  source_.matrices[matrix] = stored;
  const Tensor scratch = workspace.per_thread(quantising_floats());
  if (!streamed_->residency.admit(matrix)) return;
  const int slot = streamed_->residency.slot_of(matrix);
  workspace.threads.run(panels(), [&](int panel, int thread) {
    pack(matrix, panel, row_of(scratch, thread), packed_panel(slot, panel));
  });
}

size_t PanelMatrix::quantising_floats() const {
  return type_ == source_.type ? 0 : columns + divide_up(panel_rows_ * row_bytes(type_, columns), sizeof(float));
}

void PanelMatrix::pack(int matrix, int index, float* scratch, std::byte* panel) const {
  const int row_count = std::min(panel_rows_, rows - index * panel_rows_);
  const size_t stride = row_bytes(source_.type, columns);
  const std::byte* first = source_.matrices[matrix] + stride * index * panel_rows_;
  if (type_ != source_.type) {
    const std::span<float> values(scratch, columns);
    auto* quantised = reinterpret_cast<std::byte*>(scratch + columns);
    for (int row = 0; row < row_count; ++row) {
      dequantise(source_.type, first + stride * row, values);
      quantise(type_, values, quantised + row * row_bytes(type_, columns));
    }
    first = quantised;
  }
  (compact_ ? pack_compact_panel : pack_wide_panel)({type_, first, row_count, columns}, panel_rows_, panel);
}

void PanelMatrix::repack(Workspace& workspace, WeightArena& arena) {
  // The file's pages are let go a task at a time, so that two copies are never resident.
  constexpr size_t kTaskBytes = size_t{1} << 20;
  packed_ = arena.take(panel_bytes_ * panels() * count);
  const int task_panels = static_cast<int>(divide_up(kTaskBytes, panel_bytes_));
  const int matrix_tasks = divide_up(panels(), task_panels);
  const size_t stride = row_bytes(source_.type, columns);
  const Tensor scratch = workspace.per_thread(quantising_floats());
  workspace.threads.run(matrix_tasks * count, [&](int task, int thread) {
    const int matrix = task / matrix_tasks;
    const int first = task % matrix_tasks * task_panels;
    const int end = std::min(panels(), first + task_panels);
    for (int index = first; index < end; ++index)
      pack(matrix, index, row_of(scratch, thread), packed_panel(matrix, index));
    if (source_.mapped) {
      release_mapped_pages({source_.matrices[matrix] + stride * first * panel_rows_,
                            source_.matrices[matrix] + stride * std::min(rows, end * panel_rows_)});
    }
  });
  source_ = {};
}

const std::byte* PanelMatrix::find_panel(int matrix, int panel, float* scratch) const {
  const int slot = streamed_ ? streamed_->residency.slot_of(matrix) : packed_ ? matrix : Residency::kNone;
  if (slot != Residency::kNone) return packed_panel(slot, panel);
  pack(matrix, panel, scratch + panel_floats(), reinterpret_cast<std::byte*>(scratch));
  return reinterpret_cast<std::byte*>(scratch);
}

void PanelMatrix::multiply(int matrix, int panel, float* scratch, PanelProduct product) const {
  product.columns = columns;
  product.panel = find_panel(matrix, panel, scratch);
  if (compact_) {
    kernels().multiply_compact(product);
  } else if (kernels().multiply_by_matrices != nullptr && product.tokens >= kernels().matrix_tokens) {
    kernels().multiply_by_matrices(product);
  } else {
    kernels().multiply_wide(product);
  }
  if (scales_.empty()) return;
  for (int token = 0; token < product.tokens; ++token) {
    float* const outputs = product.output + token * product.output_stride;
    kernels_.scale(outputs, scales_[matrix], nullptr, nullptr, panel_rows_, outputs);
  }
}

}  // namespace weir::cpu

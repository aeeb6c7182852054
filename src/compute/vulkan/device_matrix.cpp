#include "compute/vulkan/device_matrix.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/arithmetic.h"
#include "base/os/mapped_file.h"
#include "compute/panel_layout.h"
#include "compute/vulkan/float_panels.h"

namespace weir::vulkan {
namespace {

constexpr int kQuantisedPanelRows = 16;
// Small enough to fill the heap's blocks evenly.
constexpr size_t kSlabBytes = size_t{64} << 20;
// The file's pages are let go a task at a time, so that two copies are never resident.
constexpr size_t kTaskBytes = size_t{256} << 10;

int panels_in(size_t bytes, size_t bytes_in_panel) {
  return static_cast<int>(std::max<size_t>(1, bytes / bytes_in_panel));
}

PanelStack shape_of(const WeightData& data, const MatrixOptions& options) {
  const bool has_blocks = is_quantised(options.type);
  const bool is_compact = has_blocks && runs_compact(options.type, options.compact);
  return {.type = options.type,
          .is_compact = is_compact,
          .panel_rows = has_blocks ? kQuantisedPanelRows : kFloatPanelRows,
          .panel_bytes = has_blocks ? kQuantisedPanelRows * repacked_row_bytes(options.type, data.columns, is_compact)
                                    : float_panel_bytes(options.type, data.columns),
          .rows = data.rows,
          .columns = data.columns,
          .count = static_cast<int>(data.matrices.size())};
}

void pack_panel(const PanelStack& stack, const StoredRows& rows, std::byte* panel) {
  if (!is_quantised(stack.type)) return pack_float_panel(rows, panel);
  (stack.is_compact ? pack_compact_panel : pack_wide_panel)(rows, stack.panel_rows, panel);
}

}  // namespace

DeviceMatrix::DeviceMatrix(Workspace& workspace, ThreadPool& threads, const WeightData& data,
                           const MatrixOptions& options)
    : Matrix(data), stack_(shape_of(data, options)) {
  const size_t panel_bytes = stack_.panel_bytes;
  const size_t slab_bytes = std::min(kSlabBytes, workspace.gpu().largest_buffer - kSlabPadding);
  stack_.slab_shift = static_cast<int>(std::bit_width<unsigned>(panels_in(slab_bytes, panel_bytes))) - 1;
  const int staged_panels = panels_in(kMostStagedBytes, panel_bytes);
  const int all_panels = count * stack_.panels();
  std::vector<Address> addresses;
  for (int slab_first = 0, slab_end = 0; slab_first < all_panels; slab_first = slab_end) {
    slab_end = std::min(all_panels, slab_first + (1 << stack_.slab_shift));
    const Buffer& slab =
        *buffers_.emplace_back(workspace.allocate(panel_bytes * (slab_end - slab_first) + kSlabPadding));
    addresses.push_back(on_device(slab).address());
    for (int first = slab_first; first < slab_end; first += staged_panels) {
      const int end = std::min(slab_end, first + staged_panels);
      const Uploads::Room room = workspace.stage(panel_bytes * (end - first));
      pack(threads, data, first, end, room.bytes.data());
      workspace.copy(room.location, {slab, panel_bytes * (first - slab_first)}, room.bytes.size());
    }
  }
  const std::vector<std::byte> extras =
      stack_.make_extras(data.scales.empty() ? std::vector(count, 1.0F) : data.scales, addresses);
  workspace.upload(extras, *buffers_.emplace_back(workspace.allocate(extras.size())));
  stack_.first_slab = on_device(*buffers_.front()).address();
  stack_.extras = on_device(*buffers_.back()).address();
  for (const auto& buffer : buffers_) stack_.buffers.push_back(buffer.get());
}

void DeviceMatrix::pack(ThreadPool& threads, const WeightData& data, int first, int end, std::byte* to) const {
  const WeightType type = stack_.type;
  const size_t bytes_in_panel = stack_.panel_bytes;
  const int panels = stack_.panels();
  struct Scratch {
    std::vector<float> values;
    std::vector<std::byte> quantised;
    std::vector<std::byte> panel;
  };
  const size_t converted = type == data.type ? 0 : stack_.panel_rows;
  std::vector scratches(threads.size(), Scratch{std::vector<float>(converted * columns),
                                                std::vector<std::byte>(converted * row_bytes(type, columns)),
                                                std::vector<std::byte>(bytes_in_panel)});
  const size_t stride = row_bytes(data.type, columns);
  const int task_panels = panels_in(kTaskBytes, bytes_in_panel);
  threads.run(divide_up(end - first, task_panels), [&](int task, int thread) {
    Scratch& scratch = scratches[thread];
    const int task_end = std::min(end, first + (task + 1) * task_panels);
    const std::byte* unreleased = nullptr;
    for (int index = first + task * task_panels; index < task_end; ++index) {
      const int first_row = index % panels * stack_.panel_rows;
      const int row_count = std::min(stack_.panel_rows, rows - first_row);
      const std::byte* stored = data.matrices[index / panels] + stride * first_row;
      if (converted > 0) {
        const std::span values = std::span(scratch.values).first(static_cast<size_t>(row_count) * columns);
        dequantise(data.type, stored, values);
        quantise(type, values, scratch.quantised.data());
      }
      pack_panel(stack_, {type, converted > 0 ? scratch.quantised.data() : stored, row_count, columns},
                 scratch.panel.data());
      std::memcpy(to + bytes_in_panel * (index - first), scratch.panel.data(), bytes_in_panel);

      if (unreleased == nullptr) unreleased = stored;
      if (data.mapped && (index + 1 == task_end || (index + 1) % panels == 0))
        release_mapped_pages({std::exchange(unreleased, nullptr), stored + stride * row_count});
    }
  });
}

}  // namespace weir::vulkan

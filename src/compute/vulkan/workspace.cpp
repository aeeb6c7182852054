#include "compute/vulkan/workspace.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace weir::vulkan {
namespace {

constexpr size_t kMostTableBytes = size_t{8} << 20;

// From a tensor's first value to its last.
size_t extent_of(const Tensor& x) { return x.rows == 0 ? 0 : static_cast<size_t>(x.rows - 1) * x.stride + x.columns; }

}  // namespace

Workspace::Workspace(const Gpu& gpu, const std::filesystem::path& pipeline_folder)
    : device_(std::make_shared<Device>(gpu)),
      heap_(std::make_shared<Heap>(device_)),
      scratch_(std::make_shared<ScratchPool>(heap_)),
      pipelines_(*device_, pipeline_folder),
      commands_(*device_, pipelines_.layout()),
      tables_(*device_, commands_, MemoryUse::tables, kMostTableBytes),
      uploads_(*device_, commands_, MemoryUse::uploads, kMostStagedBytes),
      results_(*device_, commands_),
      exports_(*device_, commands_) {}

template <typename Allocate>
auto Workspace::trimming_on_failure(const Allocate& allocate) {
  try {
    return allocate();
  } catch (const OutOfMemoryError&) {
    scratch_->trim();
    return allocate();
  }
}

std::shared_ptr<Buffer> Workspace::allocate(size_t bytes) {
  return trimming_on_failure([&] { return heap_->allocate(bytes); });
}

Tensor Workspace::tensor(int rows, int columns) {
  return trimming_on_failure([&] { return scratch_->tensor(rows, columns); });
}

void Workspace::release_idle() { scratch_->trim(); }

Tensor Workspace::compact(const Tensor& x) {
  if (x.offset % 4 == 0 && (x.stride == x.columns || x.rows <= 1)) return x;
  Tensor copy = tensor(x.rows, x.columns);
  add_step({RowOperation::copy, 0, copy, x});
  return copy;
}

Address Workspace::upload_table(std::span<const std::byte> bytes) {
  const Uploads::Room room = tables_.take(bytes.size());
  std::copy(bytes.begin(), bytes.end(), room.bytes.begin());
  return room.address;
}

bool Workspace::can_join(const RowStep& step) const {
  if (rehearsal.is_plain || !program_.accepts(step)) return false;
  // The program can run beside the product after the one that it served, unless it has to wait for a later result.
  const Buffer* const buffers[]{step.source.buffer.get(), step.weights.buffer.get(),
                                step.updates_target() ? step.target.buffer.get() : nullptr};
  return !served_phase_ || commands_.are_ready_by(*served_phase_, buffers);
}

void Workspace::add_step(RowStep step) {
  if (step.shape().rows == 0 || step.shape().columns == 0) return;
  fetched_ = {};
  if (!can_join(step)) end_program();
  program_.add(std::move(step));
}

void Workspace::add_stores(std::array<RowStep, 2> steps, std::span<const Buffer* const> pages) {
  add_step(std::move(steps[0]));
  if (!can_join(steps[1])) record_program(pages);
  add_step(std::move(steps[1]));
  record_program(pages);
}

std::optional<CompiledSteps> Workspace::steps_for(const Tensor& x, const Accesses& others) const {
  return rehearsal.is_plain || program_.precedes(others) ? std::nullopt : program_.compile_for(x);
}

void Workspace::record_program(std::span<const Buffer* const> pages) {
  if (program_.empty()) return;
  served_phase_.reset();
  const RowProgram program = std::exchange(program_, {});
  CompiledSteps compiled = program.compile();
  if (compiled.arguments.empty()) return;
  compiled.accesses.writes.insert(compiled.accesses.writes.end(), pages.begin(), pages.end());
  add_dispatch(Shader::rows, std::move(compiled.constants), table(compiled.arguments), compiled.grid, compiled.accesses,
               compiled.work);
}

void Workspace::clear_the_way(const Accesses& accesses) {
  fetched_ = {};
  if (program_.precedes(accesses)) end_program();
}

void Workspace::copy(const Location& from, const Location& to, size_t bytes) {
  clear_the_way({{from.buffer}, {to.buffer}});
  commands_.copy(from, to, bytes);
}

void Workspace::clear(const Buffer& buffer) {
  clear_the_way({.writes = {&buffer}});
  commands_.clear(buffer);
}

void Workspace::upload(std::span<const std::byte> bytes, const Buffer& to) {
  for (size_t done = 0; done < bytes.size(); done += kMostStagedBytes) {
    const Uploads::Room room = stage(std::min(kMostStagedBytes, bytes.size() - done));
    std::memcpy(room.bytes.data(), &bytes[done], room.bytes.size());
    copy(room.location, {to, done}, room.bytes.size());
  }
}

void Workspace::download(const Buffer& from, std::span<std::byte> bytes) {
  const std::lock_guard lock(exports_mutex_);
  for (size_t done = 0; done < bytes.size(); done += kMostStagedBytes) {
    const std::span piece = exports_.fetch({from, done}, std::min(kMostStagedBytes, bytes.size() - done));
    std::memcpy(&bytes[done], piece.data(), piece.size());
  }
}

void Workspace::wait(const Tensor& wanted) {
  end_program();
  fetched_ = {};
  if (extent_of(wanted) == 0) {
    commands_.finish();
  } else {
    const Location from(*wanted.buffer, sizeof(float) * wanted.offset);
    fetched_values_ = reinterpret_cast<const float*>(results_.fetch(from, sizeof(float) * extent_of(wanted)).data());
    fetched_ = wanted;
  }
  tables_.rewind();
  uploads_.rewind();
}

void Workspace::read(const Tensor& x, std::span<float> values) {
  if (values.empty()) return;
  if (x.buffer != fetched_.buffer || x.offset < fetched_.offset ||
      x.offset + extent_of(x) > fetched_.offset + extent_of(fetched_))
    wait(x);
  const float* from = fetched_values_ + (x.offset - fetched_.offset);
  for (size_t row = 0; row < static_cast<size_t>(x.rows); ++row)
    std::copy_n(from + row * x.stride, x.columns, &values[row * x.columns]);
}

}  // namespace weir::vulkan

#include "compute/vulkan/workspace.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace weir::vulkan {
namespace {

// From a tensor's first value to its last.
size_t extent_of(const Tensor& x) { return x.rows == 0 ? 0 : static_cast<size_t>(x.rows - 1) * x.stride + x.columns; }

}  // namespace

Workspace::Workspace(const Gpu& gpu, const std::filesystem::path& pipeline_folder)
    : device_(std::make_shared<Device>(gpu)),
      heap_(std::make_shared<Heap>(device_)),
      scratch_(std::make_shared<ScratchPool>(heap_)),
      pipelines_(*device_, pipeline_folder),
      commands_(*device_, pipelines_.layout()),
      uploads_(*device_, commands_),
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
  const Uploads::Room room = uploads_.take(bytes.size());
  std::copy(bytes.begin(), bytes.end(), room.bytes.begin());
  return room.address;
}

void Workspace::add_step(RowStep step) {
  if (step.shape().rows == 0 || step.shape().columns == 0) return;
  fetched_ = {};
  if (!program_.accepts(step)) end_program();
  program_.add(std::move(step));
}

void Workspace::add_stores(const std::array<RowStep, 2>& steps, std::span<const Buffer* const> pages) {
  add_step(steps[0]);
  if (!program_.accepts(steps[1])) record_program(pages);
  add_step(steps[1]);
  record_program(pages);
}

void Workspace::record_program(std::span<const Buffer* const> pages) {
  if (program_.empty()) return;
  const RowProgram program = std::exchange(program_, {});
  struct Arguments {
    Address steps;
    int piece_columns;
  };
  Accesses accesses = program.accesses();
  accesses.writes.insert(accesses.writes.end(), pages.begin(), pages.end());
  dispatch(Shader::rows, program.constants(), Arguments{table(program.arguments()), program.piece_columns()},
           program.grid(), accesses, program.work());
}

Commands& Workspace::commands() {
  fetched_ = {};
  end_program();
  return commands_;
}

Uploads::Room Workspace::stage(size_t bytes) {
  end_program();
  return uploads_.take(bytes);
}

void Workspace::upload(std::span<const std::byte> bytes, const Buffer& to) {
  for (size_t done = 0; done < bytes.size(); done += Uploads::kHalfBytes) {
    const Uploads::Room room = stage(std::min(Uploads::kHalfBytes, bytes.size() - done));
    std::memcpy(room.bytes.data(), &bytes[done], room.bytes.size());
    commands().copy(room.location, {to, done}, room.bytes.size());
  }
}

void Workspace::download(const Buffer& from, std::span<std::byte> bytes) {
  const std::lock_guard lock(exports_mutex_);
  for (size_t done = 0; done < bytes.size(); done += Uploads::kHalfBytes) {
    const std::span piece = exports_.fetch({from, done}, std::min(Uploads::kHalfBytes, bytes.size() - done));
    std::memcpy(&bytes[done], piece.data(), piece.size());
  }
}

void Workspace::wait(const Tensor& wanted) {
  Commands& recorded = commands();
  if (extent_of(wanted) == 0) {
    recorded.submit();
  } else {
    const Location from(*wanted.buffer, sizeof(float) * wanted.offset);
    fetched_values_ = reinterpret_cast<const float*>(results_.fetch(from, sizeof(float) * extent_of(wanted)).data());
    fetched_ = wanted;
  }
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

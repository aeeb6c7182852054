#include "compute/vulkan/split_memory.h"

#include <algorithm>
#include <numeric>

namespace weir::vulkan {
namespace {

class Copies final : public Buffer {
 public:
  Copies(size_t devices, size_t values) : Buffer(sizeof(float) * std::max<size_t>(1, values)), held(devices) {}

  std::vector<std::shared_ptr<Buffer>> held;  // by device, or null
  int writer = 0;
};

Copies& copies_of(const Tensor& x) { return static_cast<Copies&>(*x.buffer); }

Tensor in_buffer(std::shared_ptr<Buffer> buffer, const Tensor& view) {
  return {std::move(buffer), view.offset, view.rows, view.columns, view.stride};
}

}  // namespace

SplitState::SplitState(std::span<const std::unique_ptr<GpuBackend>> devices, std::span<const size_t> bytes)
    : Buffer(std::reduce(bytes.begin(), bytes.end())) {
  size_t first = 0;
  for (int device = 0; device < std::ssize(bytes); first += bytes[device++])
    if (bytes[device] > 0) shares.push_back({device, first, devices[device]->allocate(bytes[device])});
}

const SplitState::Share& SplitState::share_at(size_t offset) const {
  return *std::prev(std::ranges::upper_bound(shares, offset, {}, &Share::first));
}

LocalCache::LocalCache(const CacheView& whole) : view(whole) {
  pages_.reserve(whole.tables.size());
  for (const PageTable& table : whole.tables) {
    std::vector<Buffer*>& pages = pages_.emplace_back();
    for (const Buffer* page : table.pages) {
      const SplitState::Share& share = split_state(*page).share_at(whole.offset);
      pages.push_back(share.buffer.get());
      device = share.device;
      view.offset = whole.offset - share.first;
    }
    tables_.push_back({table.first_page, pages});
  }
  view.tables = tables_;
}

LocalRecurrence::LocalRecurrence(const RecurrentView& whole)
    : view(whole), runs_(whole.runs.begin(), whole.runs.end()) {
  const auto local = [&](const Buffer* buffer) {
    const SplitState::Share& share = split_state(*buffer).share_at(whole.offset);
    device = share.device;
    view.offset = whole.offset - share.first;
    return share.buffer.get();
  };
  for (RecurrentRun& run : runs_) {
    run.before = local(run.before);
    run.after = local(run.after);
    for (RecurrentFork& fork : run.forks) fork.state = local(fork.state);
  }
  view.runs = runs_;
}

Tensor SplitTensors::unplaced(int rows, int columns) const {
  return {std::make_shared<Copies>(devices_.size(), static_cast<size_t>(rows) * columns), 0, rows, columns, columns};
}

Tensor SplitTensors::adopt(int device, const Tensor& local) const {
  if (!local) return {};
  const auto copies =
      std::make_shared<Copies>(devices_.size(), local.offset + static_cast<size_t>(local.rows) * local.stride);
  copies->held[device] = local.buffer;
  copies->writer = device;
  return in_buffer(copies, local);
}

int SplitTensors::home(const Tensor& x) const { return x ? copies_of(x).writer : 0; }

Tensor SplitTensors::to_read(int device, const Tensor& x) const {
  if (!x) return {};
  Copies& copies = copies_of(x);
  const auto count = static_cast<int>(copies.bytes() / sizeof(float));
  if (!copies.held[copies.writer]) {
    copies.writer = device;
    copies.held[device] = devices_[device]->new_tensor(1, count).buffer;
  } else if (!copies.held[device]) {
    std::vector<float> values(count);
    devices_[copies.writer]->read({copies.held[copies.writer], 0, 1, count, count}, values);
    copies.held[device] = devices_[device]->write(values, count).buffer;
  }
  return in_buffer(copies.held[device], x);
}

Tensor SplitTensors::to_write(int device, const Tensor& x) const {
  Tensor local = to_read(device, x);
  if (!x) return local;
  Copies& copies = copies_of(x);
  std::ranges::fill(copies.held, nullptr);
  copies.held[device] = local.buffer;
  copies.writer = device;
  return local;
}

}  // namespace weir::vulkan

#include "compute/cpu/memory.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/os/resources.h"

namespace weir::cpu {
namespace {

constexpr size_t kLineBytes = 64;
constexpr size_t kArenaBlockBytes = size_t{256} << 20;

}  // namespace

HostBuffer::HostBuffer(size_t bytes) : Buffer(bytes), data_(static_cast<std::byte*>(allocate_aligned(bytes))) {
  if (data_ == nullptr) throw OutOfMemoryError("out of memory: cannot allocate {} bytes", bytes);
}

std::shared_ptr<Buffer> ScratchPool::take(size_t bytes) {
  const size_t size = std::bit_ceil(std::max(bytes, kLineBytes));
  std::unique_ptr<Buffer> buffer;
  {
    const std::lock_guard lock(mutex_);
    if (auto& idle = idle_[size]; !idle.empty()) {
      buffer = std::move(idle.back());
      idle.pop_back();
    }
  }
  if (!buffer) buffer = std::make_unique<HostBuffer>(size);
  return {buffer.release(), [pool = shared_from_this()](Buffer* dropped) {
            const std::lock_guard lock(pool->mutex_);
            pool->idle_[dropped->bytes()].emplace_back(dropped);
          }};
}

void ScratchPool::release_idle() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
}

std::shared_ptr<std::byte> WeightArena::take(size_t bytes) {
  bytes = round_up(bytes, kLineBytes);
  if (!block_ || bytes > block_->bytes() - used_) {
    block_ = std::make_shared<HostBuffer>(has_address_limit() ? bytes : std::max(bytes, kArenaBlockBytes));
    used_ = 0;
  }
  used_ += bytes;
  return {block_, block_->data() + used_ - bytes};
}

}  // namespace weir::cpu

#include "compute/vulkan/transfers.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"

namespace weir::vulkan {

Uploads::Uploads(const Device& device, Commands& commands)
    : block_(device, MemoryUse::uploads, 2 * kHalfBytes), commands_(commands) {}

Uploads::Room Uploads::take(size_t bytes) {
  constexpr size_t kLineBytes = 64;
  if (bytes > kHalfBytes) throw Error("cannot send {} bytes to the GPU at once", bytes);
  if (used_ + bytes > kHalfBytes) {
    commands_.submit();
    half_ = 1 - half_;
    used_ = 0;
  }
  const size_t start = half_ * kHalfBytes + used_;
  used_ += round_up(bytes, kLineBytes);
  return {{block_.mapped + start, bytes}, {block_, start}, block_.address + start};
}

std::span<const std::byte> Downloads::fetch(const Location& from, size_t bytes) {
  constexpr size_t kLeastBytes = size_t{4} << 20;
  if (!block_ || block_->bytes < bytes) {
    block_.reset();
    block_ = std::make_unique<MemoryBlock>(device_, MemoryUse::downloads, std::bit_ceil(std::max(bytes, kLeastBytes)));
  }
  commands_.copy(from, *block_, bytes);
  commands_.submit();
  return {block_->mapped, bytes};
}

}  // namespace weir::vulkan

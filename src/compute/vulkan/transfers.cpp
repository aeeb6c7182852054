#include "compute/vulkan/transfers.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/arithmetic.h"

namespace weir::vulkan {

namespace {

constexpr size_t kParts = 3;

}  // namespace

Uploads::Uploads(const Device& device, Commands& commands, MemoryUse use, size_t part_bytes)
    : part_bytes_(part_bytes), block_(device, use, kParts * part_bytes), commands_(commands) {}

Uploads::Room Uploads::take(size_t bytes) {
  constexpr size_t kLineBytes = 64;
  if (bytes > part_bytes_) throw Error("cannot send {} bytes to the GPU at once", bytes);
  if (used_ + bytes > part_bytes_) {
    commands_.await(std::exchange(last_turn_, commands_.submit()));
    part_ = (part_ + 1) % kParts;
    used_ = 0;
  }
  const size_t start = part_ * part_bytes_ + used_;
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
  commands_.finish();
  block_->invalidate();
  return {block_->mapped, bytes};
}

}  // namespace weir::vulkan

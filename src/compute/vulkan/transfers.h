// Bytes to and from the device, through mapped memory.
#pragma once

#include <memory>
#include <span>

#include "compute/vulkan/commands.h"

namespace weir::vulkan {

// Two halves are filled in turn. Turning to the other runs the recorded commands, so bytes stay in place until a half's
// worth has been taken after them.
class Uploads {
 public:
  static constexpr size_t kHalfBytes = size_t{16} << 20;

  Uploads(const Device& device, Commands& commands);

  // The host only writes `bytes`, in order: they may lie across a bus.
  struct Room {
    std::span<std::byte> bytes;
    Location location;
    Address address;
  };
  Room take(size_t bytes);

  // Call it when nothing that was taken is still needed.
  void rewind() { used_ = 0; }

 private:
  MemoryBlock block_;
  Commands& commands_;
  size_t half_ = 0;
  size_t used_ = 0;
};

class Downloads {
 public:
  Downloads(const Device& device, Commands& commands) : device_(device), commands_(commands) {}

  // Runs the recorded commands, and returns the bytes, which stay until the next call.
  std::span<const std::byte> fetch(const Location& from, size_t bytes);

 private:
  const Device& device_;
  Commands& commands_;
  std::unique_ptr<MemoryBlock> block_;
};

}  // namespace weir::vulkan

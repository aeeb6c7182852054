// Bytes to and from the device, through mapped memory.
#pragma once

#include <memory>
#include <span>

#include "compute/vulkan/commands.h"

namespace weir::vulkan {

// Three parts are filled in turn. A command is added before a whole part has been taken after its bytes, so the part
// before last is free once all that was added by the last turn has run.
class Uploads {
 public:
  Uploads(const Device& device, Commands& commands, MemoryUse use, size_t part_bytes);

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
  size_t part_bytes_;
  MemoryBlock block_;
  Commands& commands_;
  size_t part_ = 0;
  size_t used_ = 0;
  uint64_t last_turn_ = 0;  // a submission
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

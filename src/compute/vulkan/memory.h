// Drivers allow few allocations and make them slowly, so buffers are cut from large blocks.
#pragma once

#include <deque>
#include <limits>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "compute/tensor.h"
#include "compute/vulkan/device.h"

namespace weir::vulkan {

using Address = uint64_t;

enum class MemoryUse {
  device,
  tables,    // the host writes it, and shaders read it
  uploads,   // the host writes it, and a copy reads it
  downloads  // the host reads it
};

// Among the `allowed` ones, as bits, those that will do. The best come first.
std::vector<uint32_t> memory_types_for(GpuKind kind, const VkPhysicalDeviceMemoryProperties& memory, MemoryUse use,
                                       uint32_t allowed);

// One allocation, with one buffer over all of it.
class MemoryBlock {
 public:
  MemoryBlock(const Device& device, MemoryUse use, size_t size);

  VkBuffer buffer() const { return buffer_.get(); }
  // Lets the host see what the device has written.
  void invalidate() const;

  const size_t bytes;
  Address address = 0;
  std::byte* mapped = nullptr;  // unless it is for the device alone

 private:
  Owned<VkDeviceMemory> memory_{nullptr, {}};
  bool is_coherent_ = true;
  Owned<VkBuffer> buffer_;
};

// Its blocks stay until it goes, so recorded commands may still use a buffer that has been dropped.
class Heap : public std::enable_shared_from_this<Heap> {
 public:
  explicit Heap(std::shared_ptr<const Device> device) : device_(std::move(device)) {}

  // Throws OutOfMemoryError.
  std::unique_ptr<class DeviceBuffer> allocate(size_t bytes);

 private:
  friend class DeviceBuffer;
  using Gaps = std::map<size_t, size_t>;  // sizes by offset

  struct Arena {
    Arena(const Device& device, size_t size) : block(device, MemoryUse::device, size), gaps{{0, size}} {}
    MemoryBlock block;
    Gaps gaps;
  };

  Arena& grow(size_t bytes);
  void give_back(Arena& arena, Gaps::node_type range);

  std::shared_ptr<const Device> device_;
  std::mutex mutex_;
  std::list<Arena> arenas_;
};

class DeviceBuffer final : public Buffer {
 public:
  DeviceBuffer(std::shared_ptr<Heap> heap, Heap::Arena& arena, Heap::Gaps::node_type range, size_t bytes)
      : Buffer(bytes), heap_(std::move(heap)), arena_(arena), range_(std::move(range)) {}
  ~DeviceBuffer() override { heap_->give_back(arena_, std::move(range_)); }

  VkBuffer handle() const { return arena_.block.buffer(); }
  size_t offset() const { return range_.key(); }
  Address address() const { return arena_.block.address + offset(); }

  // For Commands: the phases in which it was last used. The memory's last owner may have used it in any.
  static constexpr uint64_t kUnknownPhase = std::numeric_limits<uint64_t>::max();
  mutable uint64_t read_in = 0;
  mutable uint64_t written_in = kUnknownPhase;

 private:
  std::shared_ptr<Heap> heap_;
  Heap::Arena& arena_;
  Heap::Gaps::node_type range_;  // so that giving it back allocates nothing
};

inline const DeviceBuffer& on_device(const Buffer& buffer) { return static_cast<const DeviceBuffer&>(buffer); }

// 0 for an empty tensor.
inline Address address_of(const Tensor& x) { return x ? on_device(*x.buffer).address() + sizeof(float) * x.offset : 0; }

// Buffers for the tensors of a step. The one that was dropped first is handed out first, and small ones rest a while:
// the commands that use a fresh one would have to wait for those of its last owner.
class ScratchPool : public std::enable_shared_from_this<ScratchPool> {
 public:
  explicit ScratchPool(std::shared_ptr<Heap> heap) : heap_(std::move(heap)) {}

  Tensor tensor(int rows, int columns);
  // Returns idle buffers to the heap.
  void trim();

 private:
  std::shared_ptr<Heap> heap_;
  std::mutex mutex_;
  std::unordered_map<size_t, std::deque<std::unique_ptr<DeviceBuffer>>> idle_;  // by size, a power of two
};

}  // namespace weir::vulkan

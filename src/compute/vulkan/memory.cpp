#include "compute/vulkan/memory.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <vector>

#include "base/arithmetic.h"

namespace weir::vulkan {
namespace {

constexpr size_t kAlignment = 256;
constexpr size_t kLargestResting = size_t{64} << 10;
constexpr size_t kResting = 12;  // buffers of each size
constexpr size_t kLeastBlockBytes = size_t{256} << 20;

}  // namespace

std::vector<uint32_t> memory_types_for(GpuKind kind, const VkPhysicalDeviceMemoryProperties& memory, MemoryUse use,
                                       uint32_t allowed) {
  constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  constexpr VkMemoryPropertyFlags kVisible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
  constexpr VkMemoryPropertyFlags kCoherent = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  constexpr VkMemoryPropertyFlags kCached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  const std::vector<uint32_t> heaps = device_heaps(kind, memory);

  // The lower the better, or -1 for a type that will not do.
  const auto rank = [&](uint32_t type) -> ptrdiff_t {
    const VkMemoryType& facts = memory.memoryTypes[type];
    const auto lacks = [&](VkMemoryPropertyFlags wanted) { return (~facts.propertyFlags & wanted) != 0 ? 1 : 0; };
    const auto heap = std::ranges::find(heaps, facts.heapIndex);
    if ((allowed >> type & 1) == 0 || (facts.propertyFlags & ~(kLocal | kVisible | kCoherent | kCached)) != 0)
      return -1;
    switch (use) {
      case MemoryUse::device: return heap == heaps.end() ? -1 : 2 * (heap - heaps.begin()) + lacks(kLocal);
      case MemoryUse::tables: return lacks(kVisible | kCoherent) != 0 ? -1 : lacks(kLocal);
      case MemoryUse::uploads: return lacks(kVisible | kCoherent) != 0 ? -1 : 1 - lacks(kLocal);
      default: return lacks(kVisible) != 0 ? -1 : 2 * lacks(kCached) + lacks(kCoherent);
    }
  };
  std::vector<uint32_t> types;
  for (uint32_t type = 0; type < memory.memoryTypeCount; ++type)
    if (rank(type) >= 0) types.push_back(type);
  std::ranges::stable_sort(types, {}, rank);
  return types;
}

MemoryBlock::MemoryBlock(const Device& device, MemoryUse use, size_t size)
    : bytes(size),
      buffer_(device.create(vkCreateBuffer, vkDestroyBuffer,
                            {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                             .size = size,
                             .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                      VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT},
                            "create a buffer")) {
  VkMemoryRequirements needs{};
  vkGetBufferMemoryRequirements(device.handle, buffer(), &needs);
  const VkMemoryAllocateFlagsInfo flags{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkDeviceMemory memory = VK_NULL_HANDLE;
  VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  VkPhysicalDeviceMemoryProperties kinds{};
  vkGetPhysicalDeviceMemoryProperties(device.gpu.handle, &kinds);
  for (const uint32_t type : memory_types_for(device.gpu.kind, kinds, use, needs.memoryTypeBits)) {
    const VkMemoryAllocateInfo info{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &flags, needs.size, type};
    result = vkAllocateMemory(device.handle, &info, nullptr, &memory);
    is_coherent_ = (kinds.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) != 0;
    if (result == VK_SUCCESS) break;
  }
  check(result, fmt::format("allocate {} bytes", size));
  memory_ = Owned<VkDeviceMemory>(memory, {device.handle, vkFreeMemory});
  check(vkBindBufferMemory(device.handle, buffer(), memory, 0), "bind a buffer");
  const VkBufferDeviceAddressInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer()};
  address = vkGetBufferDeviceAddress(device.handle, &info);
  if (use == MemoryUse::device) return;
  void* start = nullptr;
  check(vkMapMemory(device.handle, memory, 0, VK_WHOLE_SIZE, 0, &start), "map a buffer");
  mapped = static_cast<std::byte*>(start);
}

void MemoryBlock::invalidate() const {
  if (is_coherent_) return;
  const VkMappedMemoryRange all{VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, nullptr, memory_.get(), 0, VK_WHOLE_SIZE};
  check(vkInvalidateMappedMemoryRanges(memory_.get_deleter().device, 1, &all), "read a result");
}

std::unique_ptr<DeviceBuffer> Heap::allocate(size_t bytes) {
  const size_t size = round_up(std::max<size_t>(bytes, 1), kAlignment);
  const std::lock_guard lock(mutex_);
  const auto cut = [&](Arena& arena, Gaps::iterator gap) {
    if (gap->second > size) arena.gaps.emplace(gap->first + size, gap->second - size);
    gap->second = size;
    return std::make_unique<DeviceBuffer>(shared_from_this(), arena, arena.gaps.extract(gap), bytes);
  };
  for (Arena& arena : arenas_) {
    const auto gap = std::find_if(arena.gaps.begin(), arena.gaps.end(), [&](auto& one) { return one.second >= size; });
    if (gap != arena.gaps.end()) return cut(arena, gap);
  }
  Arena& arena = grow(size);
  return cut(arena, arena.gaps.begin());
}

Heap::Arena& Heap::grow(size_t bytes) {
  const size_t limit = device_->gpu.largest_buffer;
  if (bytes > limit) throw Error("cannot allocate {} bytes: the GPU's buffers hold at most {}", bytes, limit);
  // Room for four leaves little unused at a block's end. Near the end of the memory, less will do.
  for (size_t size = std::min(limit, std::max(kLeastBlockBytes, 4 * bytes));;
       size = std::max(bytes, size / 2 / kAlignment * kAlignment)) {
    try {
      return arenas_.emplace_back(*device_, size);
    } catch (const OutOfMemoryError&) {
      if (size == bytes) throw;
    }
  }
}

void Heap::give_back(Arena& arena, Gaps::node_type range) {
  const std::lock_guard lock(mutex_);
  auto gap = arena.gaps.insert(std::move(range)).position;
  const auto absorb_next = [&](Gaps::iterator first) {
    const auto next = std::next(first);
    if (next == arena.gaps.end() || first->first + first->second != next->first) return;
    first->second += next->second;
    arena.gaps.erase(next);
  };
  absorb_next(gap);
  if (gap != arena.gaps.begin()) absorb_next(std::prev(gap));
}

Tensor ScratchPool::tensor(int rows, int columns) {
  const size_t size = std::bit_ceil(std::max(sizeof(float) * rows * columns, kAlignment));
  std::unique_ptr<DeviceBuffer> buffer;
  {
    const std::lock_guard lock(mutex_);
    if (auto& idle = idle_[size]; idle.size() > (size <= kLargestResting ? kResting : 0)) {
      buffer = std::move(idle.front());
      idle.pop_front();
    }
  }
  if (!buffer) buffer = heap_->allocate(size);
  const auto give_back = [pool = shared_from_this()](DeviceBuffer* dropped) {
    const std::lock_guard lock(pool->mutex_);
    pool->idle_[dropped->bytes()].emplace_back(dropped);
  };
  return {std::shared_ptr<DeviceBuffer>(buffer.release(), give_back), 0, rows, columns, columns};
}

void ScratchPool::trim() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
}

}  // namespace weir::vulkan

#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "compute/tensor.h"

namespace weir::cpu {

// Uninitialised memory that starts at a cache line. Large blocks ask for huge pages, and become resident as they are
// written.
class HostBuffer final : public Buffer {
 public:
  explicit HostBuffer(size_t bytes);
  ~HostBuffer() override { std::free(data_); }

  std::byte* data() const { return data_; }

 private:
  std::byte* data_;
};

template <typename Value>
Value* contents(const Buffer& buffer, size_t offset_bytes = 0) {
  return reinterpret_cast<Value*>(static_cast<const HostBuffer&>(buffer).data() + offset_bytes);
}

inline float* row_of(const Tensor& x, int row) {
  return contents<float>(*x.buffer) + x.offset + static_cast<size_t>(row) * x.stride;
}

// Buffers for the tensors of a step. One that is dropped is handed out again first, while it is still in the cache.
class ScratchPool : public std::enable_shared_from_this<ScratchPool> {
 public:
  // At least `bytes` long.
  std::shared_ptr<Buffer> take(size_t bytes);
  void release_idle();

 private:
  std::mutex mutex_;
  std::unordered_map<size_t, std::vector<std::unique_ptr<Buffer>>> idle_;  // by size, a power of two
};

// Lays weights end to end, so that small matrices get huge pages too.
class WeightArena {
 public:
  std::shared_ptr<std::byte> take(size_t bytes);

 private:
  std::shared_ptr<HostBuffer> block_;
  size_t used_ = 0;
};

}  // namespace weir::cpu

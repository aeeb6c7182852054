// The memory of a back end that spans several GPUs. A tensor has a copy on each device that has read it since it was
// last written. A buffer of state is cut into shares, each of which stays on its device.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "compute/vulkan/vulkan_backend.h"

namespace weir::vulkan {

class SplitState final : public Buffer {
 public:
  SplitState(std::span<const std::unique_ptr<GpuBackend>> devices, std::span<const size_t> bytes);

  struct Share {
    int device;
    size_t first;  // byte
    std::shared_ptr<Buffer> buffer;
  };

  // The one that holds this byte.
  const Share& share_at(size_t offset) const;

  std::vector<Share> shares;  // none is empty
};

inline const SplitState& split_state(const Buffer& buffer) { return static_cast<const SplitState&>(buffer); }

// One layer's part of the pages, on the device that holds it.
struct LocalCache {
  explicit LocalCache(const CacheView& whole);
  LocalCache(const LocalCache&) = delete;

  int device = 0;
  CacheView view;

 private:
  std::vector<std::vector<Buffer*>> pages_;
  std::vector<PageTable> tables_;
};

// Likewise.
struct LocalRecurrence {
  explicit LocalRecurrence(const RecurrentView& whole);
  LocalRecurrence(const LocalRecurrence&) = delete;

  int device = 0;
  RecurrentView view;

 private:
  std::vector<RecurrentRun> runs_;
};

// Turns the tensors of the whole into those of one device, and back. Empty ones stay empty.
class SplitTensors {
 public:
  explicit SplitTensors(std::span<const std::unique_ptr<GpuBackend>> devices) : devices_(devices) {}

  // It lies nowhere until it is written.
  Tensor unplaced(int rows, int columns) const;
  Tensor adopt(int device, const Tensor& local) const;
  // A device that has its values.
  int home(const Tensor& x) const;
  // These two copy it there through the host, if they must.
  Tensor to_read(int device, const Tensor& x) const;
  Tensor to_write(int device, const Tensor& x) const;

 private:
  std::span<const std::unique_ptr<GpuBackend>> devices_;
};

}  // namespace weir::vulkan

// Records commands in order, and runs them when someone waits or the submission's budget is spent.
//
// - A phase is the commands between two barriers. A command starts a new one only if it writes a buffer that this phase
//   has used, or reads one that it has written.
// - A submission that fails loses commands, and with them state. Everything throws DeviceLostError from then on.
// - Any thread may call it.
#pragma once

#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "compute/vulkan/memory.h"
#include "compute/vulkan/submission_budget.h"
#include "compute/vulkan/vulkan_backend.h"

namespace weir::vulkan {

// The buffers of a command. Null ones are skipped.
struct Accesses {
  std::vector<const Buffer*> reads;
  std::vector<const Buffer*> writes;
};

// Workgroups. Any number of tasks will do.
struct Grid {
  int width = 1;
  int tasks = 1;
};

// One end of a copy.
struct Location {
  Location(const Buffer& device_buffer, size_t start = 0)
      : handle(on_device(device_buffer).handle()),
        offset(on_device(device_buffer).offset() + start),
        buffer(&device_buffer) {}
  Location(const MemoryBlock& mapped, size_t start = 0) : handle(mapped.buffer()), offset(start) {}

  VkBuffer handle;
  size_t offset;
  const Buffer* buffer = nullptr;
};

class Commands {
 public:
  Commands(const Device& device, VkPipelineLayout layout);

  // `arguments` are the shader's push constants after `first_task`.
  void dispatch(VkPipeline pipeline, std::span<const std::byte> arguments, Grid grid, const Accesses& accesses,
                Work work);
  void copy(const Location& from, const Location& to, size_t bytes);
  void clear(const Buffer& buffer);
  // Returns when all that was recorded has run.
  void submit();

  GpuTally tally() const;

 private:
  void prepare(const Accesses& accesses, Work work);
  void add_barrier(VkPipelineStageFlags stages, VkAccessFlags access);
  void run_recorded();

  const Device& device_;
  VkPipelineLayout layout_;
  Owned<VkCommandPool> pool_;
  Owned<VkFence> fence_;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;

  mutable std::mutex mutex_;
  bool is_recording_ = false;
  uint64_t phase_ = 1;
  double recorded_cost_ = 0;
  SubmissionBudget budget_;
  std::string loss_;  // empty while the device works
  GpuTally tally_;
};

}  // namespace weir::vulkan

// Sorts commands into phases, and submits those while later ones are still being added.
//
// - A phase is the commands between two barriers. A command joins the first one after all that write what it uses, or
//   read what it writes. That may be well before the last, so the branches of a layer run side by side.
// - After a DeviceLostError, everything throws it.
// - Any thread may call it.
#pragma once

#include <array>
#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include "compute/vulkan/memory.h"
#include "compute/vulkan/pipelines.h"
#include "compute/vulkan/queue.h"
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
  Commands(const Device& device, VkPipelineLayout layout) : layout_(layout), queue_(device) {}

  // `arguments` are the shader's push constants after `first_task`. Returns its phase.
  uint64_t dispatch(VkPipeline pipeline, std::span<const std::byte> arguments, Grid grid, const Accesses& accesses,
                    Work work);
  void copy(const Location& from, const Location& to, size_t bytes);
  void clear(const Buffer& buffer);
  // Whether a command in that phase could read them.
  bool are_ready_by(uint64_t phase, std::span<const Buffer* const> buffers) const;

  // Starts all that was added, and returns the number to await it by.
  uint64_t submit();
  void await(uint64_t submission);
  // Returns when all has run, and the host can see its results.
  void finish();
  void drain() const { queue_.drain(); }

  GpuTally tally() const;

 private:
  struct Dispatch {
    VkPipeline pipeline;
    Grid grid;
    uint32_t push_bytes;
    std::array<std::byte, kPushBytes> pushed;
  };

  // Without a source, it writes zeros.
  struct Transfer {
    VkBuffer from;
    VkBuffer to;
    VkBufferCopy region;
  };

  struct Phase {
    std::vector<Dispatch> dispatches;
    std::vector<Transfer> transfers;
    double cost = 0;
  };

  uint64_t place(const Accesses& accesses, Work work);
  Phase& phase_at(uint64_t number) { return phases_[number - first_phase_]; }
  void submit_phases(size_t count, bool for_host = false);
  void record(VkCommandBuffer commands, const Phase& phase);
  void add_barrier(VkCommandBuffer commands, VkPipelineStageFlags next_stages);

  VkPipelineLayout layout_;
  mutable std::mutex mutex_;
  Queue queue_;
  std::deque<Phase> phases_;  // that are not submitted
  uint64_t first_phase_ = 1;
  double waiting_cost_ = 0;
  size_t early_submissions_ = 0;          // since the device was last idle
  VkPipelineStageFlags open_stages_ = 0;  // of the commands since the last barrier
  GpuTally tally_;
};

}  // namespace weir::vulkan

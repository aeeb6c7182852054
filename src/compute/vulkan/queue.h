// Submits command buffers without waiting for them. Submissions are numbered from 1, and end in that order.
//
// One that fails loses commands, and with them state. Everything throws DeviceLostError from then on.
#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <string>

#include "compute/vulkan/device.h"
#include "compute/vulkan/submission_budget.h"

namespace weir::vulkan {

class Queue : Pinned {
 public:
  explicit Queue(const Device& device);
  ~Queue() { drain(); }

  // `cost` is that of Work.
  void submit(double cost, const std::function<void(VkCommandBuffer)>& record);
  void await(uint64_t submission);
  // Nothing may be destroyed while the device uses it.
  void drain() const { vkQueueWaitIdle(device_.queue); }
  void require_device() const;

  uint64_t submitted() const { return submitted_; }
  // Of one submission.
  double most_cost() const { return budget_.limit(); }

 private:
  using Clock = std::chrono::steady_clock;

  struct Slot {
    Owned<VkCommandPool> pool{nullptr, {}};
    VkCommandBuffer commands = VK_NULL_HANDLE;
    double cost = 0;
    Clock::time_point submitted;
  };

  Slot& slot_of(uint64_t submission) { return slots_[submission % slots_.size()]; }
  void wait_for_next();
  [[noreturn]] void lose(const Error& error);

  const Device& device_;
  Owned<VkSemaphore> progress_;
  std::array<Slot, 16> slots_;
  uint64_t submitted_ = 0;
  uint64_t finished_ = 0;
  SubmissionBudget budget_;
  std::string loss_;  // empty while the device works
};

}  // namespace weir::vulkan

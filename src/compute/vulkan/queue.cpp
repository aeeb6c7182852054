#include "compute/vulkan/queue.h"

namespace weir::vulkan {
namespace {

// A sleeping thread wakes a tenth of a millisecond late, which a short step would feel.
constexpr auto kLongestPolling = std::chrono::milliseconds(2);

Owned<VkSemaphore> make_timeline(const Device& device) {
  const VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                       VK_SEMAPHORE_TYPE_TIMELINE};
  return device.create(vkCreateSemaphore, vkDestroySemaphore, {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type},
                       "create a semaphore");
}

}  // namespace

Queue::Queue(const Device& device) : device_(device), progress_(make_timeline(device)) {
  for (Slot& slot : slots_) {
    slot.pool =
        device.create(vkCreateCommandPool, vkDestroyCommandPool,
                      {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, .queueFamilyIndex = device.queue_family},
                      "create a command pool");
    const VkCommandBufferAllocateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                           .commandPool = slot.pool.get(),
                                           .commandBufferCount = 1};
    check(vkAllocateCommandBuffers(device.handle, &info, &slot.commands), "create a command buffer");
  }
}

void Queue::require_device() const {
  if (!loss_.empty()) throw DeviceLostError("{}", loss_);
}

void Queue::submit(double cost, const std::function<void(VkCommandBuffer)>& record) {
  const uint64_t number = submitted_ + 1;
  await(number - std::min(number, slots_.size()));
  Slot& slot = slot_of(number);
  try {
    const VkCommandBufferBeginInfo start{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                         .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    check(vkResetCommandPool(device_.handle, slot.pool.get(), 0), "reset the commands");
    check(vkBeginCommandBuffer(slot.commands, &start), "record a step");
    record(slot.commands);
    check(vkEndCommandBuffer(slot.commands), "record a step");

    const VkTimelineSemaphoreSubmitInfo value{.sType = VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                              .signalSemaphoreValueCount = 1,
                                              .pSignalSemaphoreValues = &number};
    VkSemaphore semaphore = progress_.get();
    const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            .pNext = &value,
                            .commandBufferCount = 1,
                            .pCommandBuffers = &slot.commands,
                            .signalSemaphoreCount = 1,
                            .pSignalSemaphores = &semaphore};
    slot.cost = cost;
    slot.submitted = Clock::now();
    check(vkQueueSubmit(device_.queue, 1, &info, VK_NULL_HANDLE), "submit a step");
  } catch (const Error& error) {
    lose(error);
  }
  submitted_ = number;
}

void Queue::await(uint64_t submission) {
  require_device();
  try {
    while (finished_ < submission) wait_for_next();
  } catch (const Error& error) {
    lose(error);
  }
}

void Queue::wait_for_next() {
  const uint64_t next = finished_ + 1;
  VkSemaphore semaphore = progress_.get();
  const Clock::time_point start = Clock::now();
  // A software device needs the core itself.
  const bool polls = next == submitted_ && device_.gpu.kind != GpuKind::software;
  uint64_t reached = 0;
  while (polls && reached < next && Clock::now() - start < kLongestPolling)
    check(vkGetSemaphoreCounterValue(device_.handle, semaphore, &reached), "finish a step");
  const VkSemaphoreWaitInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &semaphore, &next};
  check(vkWaitSemaphores(device_.handle, &info, UINT64_MAX), "finish a step");
  finished_ = next;

  const Clock::time_point end = Clock::now();
  const auto since = [&](Clock::time_point then) { return std::chrono::duration<double>(end - then).count(); };
  budget_.record(slot_of(next).cost, {.least = since(start), .most = since(slot_of(next).submitted)});
}

void Queue::lose(const Error& error) {
  drain();
  loss_ = fmt::format("{}: {}", device_.gpu.description(), error.what());
  throw DeviceLostError("{}", loss_);
}

}  // namespace weir::vulkan

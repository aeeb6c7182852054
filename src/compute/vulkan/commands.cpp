#include "compute/vulkan/commands.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/arithmetic.h"

namespace weir::vulkan {
namespace {

// Of workgroups along one axis, on every device.
constexpr int kLongestGrid = 65535;
// After `first_task`, at the alignment of an address.
constexpr uint32_t kArgumentsOffset = 8;

// The last phases stay open for commands that can move up. The device gets its first ones soon, and then twice as many
// each time, since a submission has its price.
constexpr size_t kOpenPhases = 4;
constexpr size_t kFirstPhases = 6;
constexpr size_t kMostDoublings = 4;

constexpr VkPipelineStageFlags kShaderStage = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
constexpr VkPipelineStageFlags kTransferStage = VK_PIPELINE_STAGE_TRANSFER_BIT;

template <typename Visit>
void for_each_buffer(std::span<const Buffer* const> buffers, const Visit& visit) {
  for (const Buffer* buffer : buffers)
    if (buffer != nullptr) visit(on_device(*buffer));
}

VkAccessFlags writes_of(VkPipelineStageFlags stages) {
  return ((stages & kShaderStage) != 0 ? VK_ACCESS_SHADER_WRITE_BIT : 0) |
         ((stages & kTransferStage) != 0 ? VK_ACCESS_TRANSFER_WRITE_BIT : 0);
}

VkAccessFlags reads_of(VkPipelineStageFlags stages) {
  return ((stages & kShaderStage) != 0 ? VK_ACCESS_SHADER_READ_BIT : 0) |
         ((stages & kTransferStage) != 0 ? VK_ACCESS_TRANSFER_READ_BIT : 0) |
         ((stages & VK_PIPELINE_STAGE_HOST_BIT) != 0 ? VK_ACCESS_HOST_READ_BIT : 0);
}

}  // namespace

uint64_t Commands::dispatch(VkPipeline pipeline, std::span<const std::byte> arguments, Grid grid,
                            const Accesses& accesses, Work work) {
  if (grid.width > kLongestGrid)
    throw Error("a step needs a grid of {} workgroups; lower {}", grid.width, option::kChunk);
  const std::lock_guard lock(mutex_);
  uint64_t phase = 0;
  for (int first = 0, count = 0; first < grid.tasks && grid.width > 0; first += count) {
    const double fitting = queue_.most_cost() / std::max(work.cost(), 1.0) * grid.tasks;
    count = std::min(grid.tasks - first, static_cast<int>(std::clamp<double>(fitting, 1, kLongestGrid)));
    const double share = static_cast<double>(count) / grid.tasks;
    phase = place(accesses, {work.bytes * share, work.multiply_adds * share});
    Dispatch& added = phase_at(phase).dispatches.emplace_back(
        Dispatch{pipeline, {grid.width, count}, static_cast<uint32_t>(kArgumentsOffset + arguments.size())});
    std::memcpy(added.pushed.data(), &first, sizeof first);
    std::ranges::copy(arguments, added.pushed.begin() + kArgumentsOffset);
    ++tally_.dispatches;
  }
  return phase;
}

void Commands::copy(const Location& from, const Location& to, size_t bytes) {
  if (bytes == 0) return;
  const std::lock_guard lock(mutex_);
  const uint64_t phase = place({{from.buffer}, {to.buffer}}, {static_cast<double>(bytes)});
  phase_at(phase).transfers.push_back({from.handle, to.handle, {from.offset, to.offset, bytes}});
  ++tally_.copies;
}

void Commands::clear(const Buffer& buffer) {
  const std::lock_guard lock(mutex_);
  const uint64_t phase = place({.writes = {&buffer}}, {});
  // A buffer's range is padded to whole words.
  const VkBufferCopy region{0, on_device(buffer).offset(), round_up<size_t>(buffer.bytes(), 4)};
  phase_at(phase).transfers.push_back({VK_NULL_HANDLE, on_device(buffer).handle(), region});
  ++tally_.copies;
}

bool Commands::are_ready_by(uint64_t phase, std::span<const Buffer* const> buffers) const {
  const std::lock_guard lock(mutex_);
  bool are_ready = true;
  for_each_buffer(buffers, [&](const DeviceBuffer& read) { are_ready = are_ready && read.written_in < phase; });
  return are_ready;
}

uint64_t Commands::submit() {
  const std::lock_guard lock(mutex_);
  submit_phases(phases_.size());
  return queue_.submitted();
}

void Commands::await(uint64_t submission) {
  const std::lock_guard lock(mutex_);
  queue_.await(submission);
}

void Commands::finish() {
  const std::lock_guard lock(mutex_);
  submit_phases(phases_.size(), true);
  queue_.await(queue_.submitted());
  early_submissions_ = 0;
}

GpuTally Commands::tally() const {
  const std::lock_guard lock(mutex_);
  return tally_;
}

uint64_t Commands::place(const Accesses& accesses, Work work) {
  queue_.require_device();
  if (waiting_cost_ + work.cost() > queue_.most_cost()) {
    submit_phases(phases_.size());
    // The budget learns only from submissions that have ended.
    queue_.await(queue_.submitted() - std::min<uint64_t>(queue_.submitted(), 1));
  } else if (phases_.size() >= kOpenPhases + (kFirstPhases << std::min(early_submissions_, kMostDoublings))) {
    submit_phases(phases_.size() - kOpenPhases);
    ++early_submissions_;
  }

  const uint64_t last = first_phase_ + phases_.size() - 1;
  uint64_t after = first_phase_ - 1;
  for_each_buffer(accesses.reads, [&](const DeviceBuffer& read) {
    read.written_in = std::min(read.written_in, last);
    after = std::max(after, read.written_in);
  });
  for_each_buffer(accesses.writes, [&](const DeviceBuffer& written) {
    after = std::max({after, written.read_in, std::min(written.written_in, last)});
  });
  const uint64_t phase = after + 1;
  if (phase > last) phases_.emplace_back();
  for_each_buffer(accesses.reads, [&](const DeviceBuffer& read) { read.read_in = std::max(read.read_in, phase); });
  for_each_buffer(accesses.writes, [&](const DeviceBuffer& written) { written.written_in = phase; });
  phase_at(phase).cost += work.cost();
  waiting_cost_ += work.cost();
  tally_.bytes += work.bytes;
  tally_.multiply_adds += work.multiply_adds;
  return phase;
}

void Commands::submit_phases(size_t count, bool for_host) {
  queue_.require_device();
  if (count == 0 && (!for_host || open_stages_ == 0)) return;
  double cost = 0;
  for (size_t index = 0; index < count; ++index) cost += phases_[index].cost;
  queue_.submit(cost, [&](VkCommandBuffer commands) {
    for (size_t index = 0; index < count; ++index) record(commands, phases_[index]);
    if (for_host) add_barrier(commands, kShaderStage | kTransferStage | VK_PIPELINE_STAGE_HOST_BIT);
  });
  phases_.erase(phases_.begin(), phases_.begin() + static_cast<ptrdiff_t>(count));
  first_phase_ += count;
  waiting_cost_ = phases_.empty() ? 0 : waiting_cost_ - cost;
  ++tally_.submissions;
}

void Commands::record(VkCommandBuffer commands, const Phase& phase) {
  // Some drivers flush more for a barrier that names transfers.
  const VkPipelineStageFlags stages = kShaderStage | (phase.transfers.empty() ? 0 : kTransferStage);
  if (open_stages_ != 0) add_barrier(commands, stages);
  open_stages_ = stages;
  for (auto [from, to, region] : phase.transfers) {
    if (from == VK_NULL_HANDLE) {
      vkCmdFillBuffer(commands, to, region.dstOffset, region.size, 0);
    } else {
      vkCmdCopyBuffer(commands, from, to, 1, &region);
    }
  }
  for (const Dispatch& dispatch : phase.dispatches) {
    vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, dispatch.pipeline);
    vkCmdPushConstants(commands, layout_, VK_SHADER_STAGE_COMPUTE_BIT, 0, dispatch.push_bytes, dispatch.pushed.data());
    vkCmdDispatch(commands, dispatch.grid.width, dispatch.grid.tasks, 1);
  }
}

void Commands::add_barrier(VkCommandBuffer commands, VkPipelineStageFlags next_stages) {
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, writes_of(open_stages_),
                                reads_of(next_stages) | writes_of(next_stages)};
  vkCmdPipelineBarrier(commands, std::exchange(open_stages_, 0), next_stages, 0, 1, &barrier, 0, nullptr, 0, nullptr);
  ++tally_.barriers;
}

}  // namespace weir::vulkan

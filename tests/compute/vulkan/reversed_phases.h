#pragma once

#include <array>
#include <cstring>
#include <functional>
#include <vector>

#include "compute/vulkan/replaced.h"

namespace weir {

// Records the commands between two barriers in reverse, which a device is free to do. A missing barrier then changes a
// result. lavapipe alone keeps the order, and the validation layer cannot follow a shader's addresses.
class ReversedPhases {
 private:
  static void bind(VkCommandBuffer /*commands*/, VkPipelineBindPoint /*point*/, VkPipeline pipeline) {
    pipeline_ = pipeline;
  }

  static void push(VkCommandBuffer /*commands*/, VkPipelineLayout layout, VkShaderStageFlags /*stages*/,
                   uint32_t offset, uint32_t size, const void* values) {
    layout_ = layout;
    std::memcpy(&constants_.at(offset), values, size);
  }

  static void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    phase_.emplace_back([=, pipeline = pipeline_, layout = layout_, constants = constants_] {
      Replaced<vkCmdBindPipeline>::real(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
      Replaced<vkCmdPushConstants>::real(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, constants.size(),
                                         &constants);
      Replaced<vkCmdDispatch>::real(commands, x, y, z);
    });
  }

  static void copy(VkCommandBuffer commands, VkBuffer from, VkBuffer to, uint32_t count, const VkBufferCopy* first) {
    phase_.emplace_back([=, regions = std::vector(first, first + count)] {
      Replaced<vkCmdCopyBuffer>::real(commands, from, to, count, regions.data());
    });
  }

  static void fill(VkCommandBuffer commands, VkBuffer buffer, VkDeviceSize offset, VkDeviceSize size, uint32_t value) {
    phase_.emplace_back([=] { Replaced<vkCmdFillBuffer>::real(commands, buffer, offset, size, value); });
  }

  static void record_phase() {
    for (; !phase_.empty(); phase_.pop_back()) phase_.back()();
  }

  template <typename... Arguments>
  static void barrier(Arguments... arguments) {
    record_phase();
    Replaced<vkCmdPipelineBarrier>::real(arguments...);
  }

  static VkResult end(VkCommandBuffer commands) {
    record_phase();
    return Replaced<vkEndCommandBuffer>::real(commands);
  }

  static inline VkPipeline pipeline_;
  static inline VkPipelineLayout layout_;
  static inline std::array<std::byte, 128> constants_;
  static inline std::vector<std::function<void()>> phase_;

  Replaced<vkCmdBindPipeline> bind_{bind};
  Replaced<vkCmdPushConstants> push_{push};
  Replaced<vkCmdDispatch> dispatch_{dispatch};
  Replaced<vkCmdCopyBuffer> copy_{copy};
  Replaced<vkCmdFillBuffer> fill_{fill};
  Replaced<vkCmdPipelineBarrier> barrier_{barrier};
  Replaced<vkEndCommandBuffer> end_{end};
};

}  // namespace weir

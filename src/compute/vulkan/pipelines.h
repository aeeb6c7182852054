#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <utility>
#include <vector>

#include "base/pinned.h"
#include "compute/vulkan/device.h"

namespace weir::vulkan {

enum class Shader {
  rows,
  attention,
  store_block_keys,
  score_blocks,
  pick_blocks,
  route,
  delta_inputs,
  delta_recurrence,
  count_lanes,
  float_few,
  float_many,
  integer_few,
  integer_many,
  dot_few,  // these two use the device's integer dot product
  dot_many
};

// Its SPIR-V. The build generates this function.
std::span<const uint32_t> shader_code(Shader shader);

// The specialisation constants, from 0.
using Constants = std::vector<uint32_t>;

inline constexpr uint32_t kPushBytes = 128;

// Compiles each pipeline when it is first needed.
class Pipelines : Pinned {
 public:
  // `folder` keeps them between runs, unless it is empty.
  Pipelines(const Device& device, const std::filesystem::path& folder);
  ~Pipelines();

  VkPipelineLayout layout() const { return layout_.get(); }
  VkPipeline find(Shader shader, Constants constants);

 private:
  Owned<VkPipeline> compile(Shader shader, const Constants& constants) const;

  const Device& device_;
  std::filesystem::path file_;
  std::vector<std::byte> saved_;
  Owned<VkPipelineCache> cache_;
  Owned<VkPipelineLayout> layout_;
  std::map<std::pair<Shader, Constants>, Owned<VkPipeline>> compiled_;
};

}  // namespace weir::vulkan

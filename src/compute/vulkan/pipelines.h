#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <utility>
#include <vector>

#include "base/pinned.h"
#include "compute/vulkan/device.h"
#include "compute/vulkan/shaders.h"

namespace weir::vulkan {

// The specialisation constants, from 0. Each is an integer, a truth value or the bits of a float.
using Constants = std::vector<int>;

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

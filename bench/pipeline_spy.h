// Stands between the back end and the driver, to name pipelines and to switch on what only benchmarks need.
#pragma once

#include <fmt/format.h>
#include <volk.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "compute/vulkan/shaders.h"

namespace weir {

class PipelineSpy {
 public:
  struct Pipeline {
    vulkan::Shader shader;
    std::vector<int> constants;
    std::string use = {};

    std::string name() const { return use.empty() ? variant() : fmt::format("{}: {}", variant(), use); }

    // The shader's name, and what tells its pipelines apart.
    std::string variant() const {
      using enum vulkan::Shader;
      const std::string_view base = vulkan::shader_name(shader);
      if (shader == attention)
        return fmt::format("{} head {} bundle {} bits {}", base, constants[0], constants[1], constants[4]);
      if (shader == rows) return fmt::format("{} of {}{}", base, 8 * constants[0] * constants[3], steps());
      if (!base.ends_with("few") && !base.ends_with("many")) return std::string(base);
      return fmt::format("{} {}-bit {}x{}{}{}{}{}", base, constants[26] * (base.starts_with("float") ? 8 : 1),
                         constants[17], constants[16],
                         fmt::format("{}{}", base == "dot_few" && constants[45] == 2 ? " paired" : "",
                                     constants[19] > 0 ? " routed" : ""),
                         constants[21] > 0 ? " gated" : "",
                         constants[23] > 0 ? fmt::format(" own {}", constants[23]) : "", steps());
    }

    // The numbers of its RowOperations.
    std::string steps() const {
      std::string text;
      for (int step = 0; step < constants[2]; ++step)
        text += fmt::format("{}{}", step == 0 ? " steps " : ",", constants[6 + step] & 31);
      return text;
    }
  };

  // Call it once Vulkan is loaded, and before a device is opened.
  static void start(bool with_statistics) {
    captures_ = with_statistics;
    real_device_ = std::exchange(vkCreateDevice, create_device);
    real_module_ = std::exchange(vkCreateShaderModule, create_module);
    real_pipelines_ = std::exchange(vkCreateComputePipelines, create_pipelines);
  }

  static inline VkDevice device;
  static inline std::map<VkPipeline, Pipeline> pipelines;

 private:
  static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* given,
                                const VkAllocationCallbacks* callbacks, VkDevice* made) {
    VkDeviceCreateInfo info = *given;
    for (auto* link = static_cast<VkBaseOutStructure*>(const_cast<void*>(info.pNext)); link != nullptr;
         link = link->pNext)
      if (link->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES)
        reinterpret_cast<VkPhysicalDeviceVulkan12Features*>(link)->hostQueryReset = VK_TRUE;
    std::vector extensions(info.ppEnabledExtensionNames, info.ppEnabledExtensionNames + info.enabledExtensionCount);
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR, const_cast<void*>(info.pNext),
        VK_TRUE};
    if (captures_) {
      extensions.push_back(VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME);
      info.pNext = &statistics;
    }
    info.enabledExtensionCount = extensions.size();
    info.ppEnabledExtensionNames = extensions.data();
    const VkResult result = real_device_(physical, &info, callbacks, made);
    device = *made;
    return result;
  }

  // The back end may add a few words near the start.
  static VkResult create_module(VkDevice owner, const VkShaderModuleCreateInfo* info,
                                const VkAllocationCallbacks* callbacks, VkShaderModule* made) {
    const std::span given(info->pCode, info->codeSize / 4);
    for (int index = 0; index < vulkan::kShaderCount; ++index) {
      const std::span<const uint32_t> code = vulkan::shader_code(static_cast<vulkan::Shader>(index));
      if (!code.empty() && code.size() <= given.size() &&
          std::ranges::equal(code.last(code.size() / 2), given.last(code.size() / 2)))
        last_shader_ = static_cast<vulkan::Shader>(index);
    }
    return real_module_(owner, info, callbacks, made);
  }

  static VkResult create_pipelines(VkDevice owner, VkPipelineCache cache, uint32_t /*count*/,
                                   const VkComputePipelineCreateInfo* given, const VkAllocationCallbacks* callbacks,
                                   VkPipeline* made) {
    VkComputePipelineCreateInfo info = *given;
    if (captures_)
      info.flags |=
          VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR | VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR;
    const VkResult result = real_pipelines_(owner, cache, 1, &info, callbacks, made);
    const auto* values = static_cast<const int*>(info.stage.pSpecializationInfo->pData);
    pipelines[*made] = {last_shader_, {values, values + info.stage.pSpecializationInfo->mapEntryCount}};
    return result;
  }

  static inline bool captures_;
  static inline vulkan::Shader last_shader_;
  static inline PFN_vkCreateDevice real_device_;
  static inline PFN_vkCreateShaderModule real_module_;
  static inline PFN_vkCreateComputePipelines real_pipelines_;
};

}  // namespace weir

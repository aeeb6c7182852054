#include "compute/vulkan/pipelines.h"

#include <fmt/format.h>

#include "compute/vulkan/pipeline_file.h"

namespace weir::vulkan {
namespace {

constexpr VkPushConstantRange kPushRange{VK_SHADER_STAGE_COMPUTE_BIT, 0, kPushBytes};

// A driver may otherwise fill each pipeline's subgroups differently, as Intel's do, and a sum across them would round
// differently in prefill and in decode. The workgroups of these shaders are multiples of 64, and so of any subgroup.
VkPipelineShaderStageCreateFlags stage_flags(const Gpu& gpu, Shader shader) {
  const bool sums_lanes = shader == Shader::rows || shader == Shader::delta_inputs || shader == Shader::count_lanes;
  if (sums_lanes && gpu.has_full_subgroups) return VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
  return 0;
}

std::filesystem::path pipeline_path(const Gpu& gpu, const std::filesystem::path& folder) {
  if (folder.empty()) return {};
  VkPhysicalDeviceProperties properties{};
  vkGetPhysicalDeviceProperties(gpu.handle, &properties);
  return folder / fmt::format("{:04x}-{:04x}-{:02x}.pipelines", properties.vendorID, properties.deviceID,
                              fmt::join(properties.pipelineCacheUUID, ""));
}

}  // namespace

Pipelines::Pipelines(const Device& device, const std::filesystem::path& folder)
    : device_(device),
      file_(pipeline_path(device.gpu, folder)),
      saved_(read_pipeline_file(file_)),
      cache_(device.create(vkCreatePipelineCache, vkDestroyPipelineCache,
                           {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                            .initialDataSize = saved_.size(),
                            .pInitialData = saved_.data()},
                           "create a pipeline cache")),
      layout_(device.create(vkCreatePipelineLayout, vkDestroyPipelineLayout,
                            {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                             .pushConstantRangeCount = 1,
                             .pPushConstantRanges = &kPushRange},
                            "create a pipeline layout")) {}

Pipelines::~Pipelines() {
  size_t size = 0;
  if (file_.empty() || vkGetPipelineCacheData(device_.handle, cache_.get(), &size, nullptr) != VK_SUCCESS) return;
  std::vector<std::byte> data(size);
  if (vkGetPipelineCacheData(device_.handle, cache_.get(), &size, data.data()) == VK_SUCCESS && data != saved_)
    write_pipeline_file(file_, std::span(data).first(size));
}

VkPipeline Pipelines::find(Shader shader, Constants constants) {
  std::pair key(shader, std::move(constants));
  auto known = compiled_.find(key);
  if (known == compiled_.end()) known = compiled_.emplace(key, compile(shader, key.second)).first;
  return known->second.get();
}

Owned<VkPipeline> Pipelines::compile(Shader shader, const Constants& constants) const {
  const std::span<const uint32_t> code = shader_code(shader);
  const auto module = device_.create(
      vkCreateShaderModule, vkDestroyShaderModule,
      {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = code.size_bytes(), .pCode = code.data()},
      "load a shader");
  std::vector<VkSpecializationMapEntry> entries;
  for (uint32_t index = 0; index < constants.size(); ++index) entries.push_back({index, 4 * index, 4});
  const VkSpecializationInfo specialisation{static_cast<uint32_t>(entries.size()), entries.data(), 4 * constants.size(),
                                            constants.data()};
  const VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                         .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                   .flags = stage_flags(device_.gpu, shader),
                                                   .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                                                   .module = module.get(),
                                                   .pName = "main",
                                                   .pSpecializationInfo = &specialisation},
                                         .layout = layout()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(vkCreateComputePipelines(device_.handle, cache_.get(), 1, &info, nullptr, &pipeline), "compile a pipeline");
  return Owned<VkPipeline>(pipeline, {device_.handle, vkDestroyPipeline});
}

}  // namespace weir::vulkan

#include "compute/vulkan/pipelines.h"

#include "compute/vulkan/pipeline_file.h"

namespace weir::vulkan {
namespace {

constexpr VkPushConstantRange kPushRange{VK_SHADER_STAGE_COMPUTE_BIT, 0, kPushBytes};

// As in common.glsl.
constexpr uint32_t kFirstDeviceConstant = 100;

// Adds the capability DenormPreserve, and that execution mode for 16 bits. A device that lacks them refuses the shader.
std::vector<uint32_t> keeping_small_halves(std::span<const uint32_t> code) {
  constexpr size_t kHeaderWords = 5;
  constexpr uint32_t kEntryPoint = 15;
  constexpr uint32_t kExecutionMode = 16;
  constexpr uint32_t kCapability = 17;
  std::vector<uint32_t> words(code.begin(), code.end());
  auto instruction = words.begin() + kHeaderWords;
  while ((*instruction & 0xFFFF) != kEntryPoint) instruction += *instruction >> 16;
  const uint32_t function = instruction[2];
  words.insert(instruction + (*instruction >> 16), {4 << 16 | kExecutionMode, function, 4459, 16});
  words.insert(words.begin() + kHeaderWords, {2 << 16 | kCapability, 4464});
  return words;
}

std::filesystem::path pipeline_path(const Gpu& gpu, const std::filesystem::path& folder) {
  return folder.empty() ? folder : folder / (gpu.identity + ".pipelines");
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
  const Gpu& gpu = device_.gpu;
  const std::span<const uint32_t> plain = shader_code(shader);
  const std::vector<uint32_t> code =
      gpu.keeps_small_halves ? keeping_small_halves(plain) : std::vector(plain.begin(), plain.end());
  const auto module = device_.create(
      vkCreateShaderModule, vkDestroyShaderModule,
      {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = 4 * code.size(), .pCode = code.data()},
      "load a shader");
  Constants values = constants;
  values.insert(values.end(), {gpu.subgroup_size, +gpu.keeps_small_halves});
  const auto own = static_cast<uint32_t>(constants.size());
  std::vector<VkSpecializationMapEntry> entries;
  for (uint32_t index = 0; index < values.size(); ++index)
    entries.push_back({index < own ? index : kFirstDeviceConstant + index - own, 4 * index, 4});
  const VkSpecializationInfo specialisation{static_cast<uint32_t>(entries.size()), entries.data(), 4 * values.size(),
                                            values.data()};
  // A driver may otherwise fill each pipeline's subgroups differently, as Intel's do, and a sum across them would round
  // differently in prefill and in decode. Every workgroup is a multiple of 64, and so of any subgroup.
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo lanes{
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, nullptr,
      static_cast<uint32_t>(gpu.subgroup_size)};
  const VkComputePipelineCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                         .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                   .pNext = gpu.chooses_subgroup_size ? &lanes : nullptr,
                                                   .flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT,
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

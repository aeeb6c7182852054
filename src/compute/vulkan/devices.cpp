#include "compute/vulkan/devices.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <string_view>
#include <utility>

#include "base/os/resources.h"
#include "compute/vulkan/device.h"
#include "compute/vulkan/shaders.h"

namespace weir {
namespace vulkan {
namespace {

// volk's function pointers are global, so there is one instance at a time.
std::shared_ptr<VkInstance_T> share_instance() {
  static std::mutex mutex;
  static std::weak_ptr<VkInstance_T> current;
  const std::lock_guard lock(mutex);
  if (auto instance = current.lock()) return instance;
  if (volkInitialize() != VK_SUCCESS) throw Error("the Vulkan loader, libvulkan.so.1, is not installed");
  if (volkGetInstanceVersion() < VK_API_VERSION_1_2) throw Error("the Vulkan loader is older than 1.2");

  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "weir", .apiVersion = VK_API_VERSION_1_2};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  VkInstance handle = VK_NULL_HANDLE;
  const VkResult result = vkCreateInstance(&info, nullptr, &handle);
  if (result == VK_ERROR_INCOMPATIBLE_DRIVER) throw Error("no Vulkan driver is installed");
  check(result, "start Vulkan");
  volkLoadInstance(handle);
  std::shared_ptr<VkInstance_T> instance(handle, [](VkInstance ended) { vkDestroyInstance(ended, nullptr); });
  current = instance;
  return instance;
}

bool has_extension(VkPhysicalDevice handle, std::string_view name) {
  uint32_t count = 0;
  check(vkEnumerateDeviceExtensionProperties(handle, nullptr, &count, nullptr), "list a device's extensions");
  std::vector<VkExtensionProperties> extensions(count);
  check(vkEnumerateDeviceExtensionProperties(handle, nullptr, &count, extensions.data()), "list a device's extensions");
  return std::any_of(extensions.begin(), extensions.end(), [&](const auto& one) { return one.extensionName == name; });
}

// What the firmware keeps from the host for an integrated GPU. Heaps do not tell: RADV divides all its memory by a
// rule.
size_t free_carved_out_bytes(VkPhysicalDevice handle) {
  if (!has_extension(handle, VK_EXT_PHYSICAL_DEVICE_DRM_EXTENSION_NAME)) return 0;
  VkPhysicalDeviceDrmPropertiesEXT node{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRM_PROPERTIES_EXT};
  VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &node};
  vkGetPhysicalDeviceProperties2(handle, &properties);
  return node.hasRender != 0 ? free_video_memory(node.renderMajor, node.renderMinor) : 0;
}

void read_memory(Gpu& gpu) {
  const bool has_budget = has_extension(gpu.handle, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 memory{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
                                           has_budget ? &budget : nullptr};
  vkGetPhysicalDeviceMemoryProperties2(gpu.handle, &memory);
  for (const uint32_t heap : device_heaps(gpu.kind, memory.memoryProperties)) {
    const size_t bytes = memory.memoryProperties.memoryHeaps[heap].size;
    gpu.memory_bytes += bytes;
    gpu.free_bytes +=
        has_budget ? budget.heapBudget[heap] - std::min(budget.heapBudget[heap], budget.heapUsage[heap]) : bytes;
  }
  gpu.own_free_bytes =
      gpu.kind == GpuKind::discrete ? gpu.free_bytes : std::min(gpu.free_bytes, free_carved_out_bytes(gpu.handle));
}

void read_abilities(VkInstance instance, Gpu& gpu) {
  const bool has_size_control = has_extension(gpu.handle, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
  VkPhysicalDeviceSubgroupSizeControlProperties sizes{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES};
  const bool has_dot = has_extension(gpu.handle, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
  VkPhysicalDeviceShaderIntegerDotProductProperties dots{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties properties_1_2{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  if (has_size_control) sizes.pNext = std::exchange(properties_1_2.pNext, &sizes);
  if (has_dot) dots.pNext = std::exchange(properties_1_2.pNext, &dots);
  VkPhysicalDeviceVulkan11Properties properties_1_1{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES,
                                                    &properties_1_2};
  VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &properties_1_1};
  vkGetPhysicalDeviceProperties2(gpu.handle, &properties);
  Features features({.integer_dot = has_dot,
                     .size_control = has_size_control,
                     .matrices = has_extension(gpu.handle, kMatrixExtension)});
  vkGetPhysicalDeviceFeatures2(gpu.handle, &features.core);

  gpu.driver =
      fmt::format("{} {}", std::string_view(properties_1_2.driverName), std::string_view(properties_1_2.driverInfo));
  // maxBufferSize, where a driver reports it, is at least 1 GiB.
  gpu.largest_buffer = std::min<size_t>(properties_1_1.maxMemoryAllocationSize, size_t{1} << 30);
  gpu.workgroup_bytes = properties.properties.limits.maxComputeSharedMemorySize;
  // The narrowest subgroups leave each lane the most registers.
  gpu.chooses_subgroup_size = features.size_control.subgroupSizeControl != 0 &&
                              (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0 &&
                              sizes.minSubgroupSize < sizes.maxSubgroupSize &&
                              sizes.minSubgroupSize * sizes.maxComputeWorkgroupSubgroups >= kMostThreads;
  gpu.subgroup_size = static_cast<int>(gpu.chooses_subgroup_size ? sizes.minSubgroupSize : properties_1_1.subgroupSize);
  gpu.has_few_registers = gpu.subgroup_size < 32 && gpu.kind != GpuKind::software;
  gpu.has_integer_dot = features.integer_dot.shaderIntegerDotProduct != 0;
  gpu.has_mixed_dot = dots.integerDotProduct4x8BitPackedMixedSignednessAccelerated != 0;
  gpu.keeps_small_halves = properties_1_2.shaderDenormPreserveFloat16 != 0;
  if (features.matrices.matrices != 0 && features.version_1_2.shaderInt8 != 0 &&
      features.version_1_2.vulkanMemoryModel != 0 && features.version_1_2.vulkanMemoryModelDeviceScope != 0)
    gpu.fragment = find_fragment(instance, gpu.handle);

  constexpr VkSubgroupFeatureFlags kSubgroupOperations =
      VK_SUBGROUP_FEATURE_ARITHMETIC_BIT | VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
  const VkPhysicalDeviceLimits& limits = properties.properties.limits;
  const std::pair<bool, const char*> requirements[]{
      {features.version_1_2.bufferDeviceAddress != 0, "buffer device addresses"},
      {features.core.features.shaderInt64 != 0, "64-bit integers"},
      {features.version_1_1.storageBuffer16BitAccess != 0, "16-bit storage"},
      {(~properties_1_1.subgroupSupportedOperations & kSubgroupOperations) == 0, "subgroup arithmetic and shuffles"},
      {features.size_control.computeFullSubgroups != 0, "full subgroups"},
      {gpu.subgroup_size >= 4 && gpu.subgroup_size <= 64, "subgroups of 4 to 64 lanes"},
      {std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]) >= kMostThreads,
       "workgroups of 256"},
      {gpu.workgroup_bytes >= 32768, "32 KiB of shared memory"}};
  for (const auto& [is_met, name] : requirements)
    if (!is_met) gpu.lack += fmt::format("{}{}", gpu.lack.empty() ? "" : ", ", name);
}

Gpu describe_gpu(VkInstance instance, VkPhysicalDevice handle) {
  VkPhysicalDeviceProperties properties{};
  vkGetPhysicalDeviceProperties(handle, &properties);
  Gpu gpu{.name = properties.deviceName, .handle = handle};
  gpu.identity = fmt::format("{:04x}-{:04x}-{:02x}", properties.vendorID, properties.deviceID,
                             fmt::join(properties.pipelineCacheUUID, ""));
  switch (properties.deviceType) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU:
    case VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU: gpu.kind = GpuKind::discrete; break;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: gpu.kind = GpuKind::integrated; break;
    default: gpu.kind = GpuKind::software;
  }
  if (properties.apiVersion < VK_API_VERSION_1_2) {
    gpu.driver = "an old driver";
    gpu.lack = "Vulkan 1.2";
    return gpu;
  }
  read_abilities(instance, gpu);
  read_memory(gpu);
  return gpu;
}

std::vector<Gpu> list_gpus() {
  const auto instance = share_instance();
  uint32_t count = 0;
  // The loader reports drivers that found no hardware as a failure.
  const VkResult result = vkEnumeratePhysicalDevices(instance.get(), &count, nullptr);
  if (result != VK_SUCCESS || count == 0) throw Error("the installed Vulkan drivers found no device");
  std::vector<VkPhysicalDevice> handles(count);
  check(vkEnumeratePhysicalDevices(instance.get(), &count, handles.data()), "list the devices");
  std::vector<Gpu> gpus;
  for (uint32_t index = 0; index < count; ++index) {
    Gpu& gpu = gpus.emplace_back(describe_gpu(instance.get(), handles[index]));
    gpu.index = static_cast<int>(index);
    gpu.instance = instance;
  }
  return gpus;
}

}  // namespace
}  // namespace vulkan

bool Gpu::uses_matrices() const { return fragment && !vulkan::shader_code(vulkan::Shader::matrix_many).empty(); }

std::string Gpu::description() const { return fmt::format("vulkan:{} ({}, {})", index, name, driver); }

GpuList find_gpus() {
  try {
    return {.gpus = vulkan::list_gpus()};
  } catch (const Error& error) {
    return {.absence = error.what()};
  }
}

}  // namespace weir

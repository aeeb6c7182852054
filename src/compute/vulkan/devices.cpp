#include "compute/vulkan/devices.h"

#include <algorithm>
#include <mutex>
#include <string_view>
#include <utility>

#include "compute/vulkan/device.h"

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

void read_memory(Gpu& gpu) {
  const bool has_budget = has_extension(gpu.handle, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 memory{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
                                           has_budget ? &budget : nullptr};
  vkGetPhysicalDeviceMemoryProperties2(gpu.handle, &memory);
  const uint32_t heap = largest_local_heap(memory.memoryProperties);
  gpu.memory_bytes = memory.memoryProperties.memoryHeaps[heap].size;
  gpu.free_bytes = has_budget ? budget.heapBudget[heap] - std::min(budget.heapBudget[heap], budget.heapUsage[heap])
                              : gpu.memory_bytes;
}

void read_abilities(Gpu& gpu) {
  VkPhysicalDeviceVulkan12Properties properties_1_2{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan11Properties properties_1_1{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES,
                                                    &properties_1_2};
  VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &properties_1_1};
  vkGetPhysicalDeviceProperties2(gpu.handle, &properties);
  Features features(has_extension(gpu.handle, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME),
                    has_extension(gpu.handle, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME));
  vkGetPhysicalDeviceFeatures2(gpu.handle, &features.core);

  gpu.driver =
      fmt::format("{} {}", std::string_view(properties_1_2.driverName), std::string_view(properties_1_2.driverInfo));
  // maxBufferSize, where a driver reports it, is at least 1 GiB.
  gpu.largest_buffer = std::min<size_t>(properties_1_1.maxMemoryAllocationSize, size_t{1} << 30);
  gpu.subgroup_size = static_cast<int>(properties_1_1.subgroupSize);
  gpu.has_integer_dot = features.integer_dot.shaderIntegerDotProduct != 0;
  gpu.has_full_subgroups = features.size_control.computeFullSubgroups != 0;

  const VkPhysicalDeviceLimits& limits = properties.properties.limits;
  const std::pair<bool, const char*> requirements[]{
      {features.version_1_2.bufferDeviceAddress != 0, "buffer device addresses"},
      {features.core.features.shaderInt64 != 0, "64-bit integers"},
      {features.version_1_1.storageBuffer16BitAccess != 0, "16-bit storage"},
      {(properties_1_1.subgroupSupportedOperations & VK_SUBGROUP_FEATURE_ARITHMETIC_BIT) != 0, "subgroup arithmetic"},
      {gpu.subgroup_size >= 4 && gpu.subgroup_size <= 64, "subgroups of 4 to 64 lanes"},
      {std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]) >= 256, "workgroups of 256"},
      {limits.maxComputeSharedMemorySize >= 32768, "32 KiB of shared memory"}};
  for (const auto& [is_met, name] : requirements)
    if (!is_met) gpu.lack += fmt::format("{}{}", gpu.lack.empty() ? "" : ", ", name);
}

Gpu describe_gpu(VkPhysicalDevice handle) {
  VkPhysicalDeviceProperties properties{};
  vkGetPhysicalDeviceProperties(handle, &properties);
  Gpu gpu{.name = properties.deviceName, .handle = handle};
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
  read_abilities(gpu);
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
    Gpu& gpu = gpus.emplace_back(describe_gpu(handles[index]));
    gpu.index = static_cast<int>(index);
    gpu.instance = instance;
  }
  return gpus;
}

}  // namespace
}  // namespace vulkan

std::string Gpu::description() const { return fmt::format("vulkan:{} ({}, {})", index, name, driver); }

GpuList find_gpus() {
  try {
    return {.gpus = vulkan::list_gpus()};
  } catch (const Error& error) {
    return {.absence = error.what()};
  }
}

}  // namespace weir

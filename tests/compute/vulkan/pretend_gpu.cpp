// A Vulkan loader for the end-to-end tests. It passes the real one's devices off as discrete GPUs with small buffers,
// and fails as files in the folder $PRETEND_GPU say:
//
//   memory   holds the size of its memory, in bytes
//   twin     it is listed twice
//   full     every allocation fails
//   lost     every submission fails
#include <dlfcn.h>
#include <vulkan/vulkan.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string_view>

namespace {

VkInstance current_instance = VK_NULL_HANDLE;

PFN_vkVoidFunction find_real(VkInstance instance, const char* name) {
  static void* const loader = dlopen(REAL_LOADER, RTLD_NOW | RTLD_LOCAL);
  return reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(loader, "vkGetInstanceProcAddr"))(instance, name);
}

#define REAL(name) reinterpret_cast<PFN_##name>(find_real(current_instance, #name))

std::filesystem::path control_file(const char* name) {
  return std::filesystem::path(std::getenv("PRETEND_GPU")) / name;
}

void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  REAL(vkGetPhysicalDeviceProperties)(device, properties);
  properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

void get_more_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties2* properties) {
  REAL(vkGetPhysicalDeviceProperties2)(device, properties);
  auto* const first = static_cast<VkPhysicalDeviceVulkan11Properties*>(properties->pNext);
  if (first->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES) first->maxMemoryAllocationSize = 8 << 20;
}

void get_memory(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties2* memory) {
  REAL(vkGetPhysicalDeviceMemoryProperties2)(device, memory);
  VkDeviceSize bytes = 0;
  if (!(std::ifstream(control_file("memory")) >> bytes)) return;
  memory->memoryProperties.memoryHeaps[0].size = bytes;
  if (auto* budget = static_cast<VkPhysicalDeviceMemoryBudgetPropertiesEXT*>(memory->pNext))
    budget->heapBudget[0] = budget->heapUsage[0] + bytes;
}

VkResult list(VkInstance instance, uint32_t* count, VkPhysicalDevice* devices) {
  const VkResult result = REAL(vkEnumeratePhysicalDevices)(instance, count, devices);
  if (result != VK_SUCCESS || !exists(control_file("twin"))) return result;
  if (devices != nullptr) devices[*count] = devices[0];
  ++*count;
  return result;
}

VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* callbacks,
                  VkDeviceMemory* memory) {
  if (exists(control_file("full"))) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  return REAL(vkAllocateMemory)(device, info, callbacks, memory);
}

VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* submissions, VkFence fence) {
  if (exists(control_file("lost"))) return VK_ERROR_DEVICE_LOST;
  return REAL(vkQueueSubmit)(queue, count, submissions, fence);
}

}  // namespace

extern "C" [[gnu::visibility("default")]] PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance,
                                                                                   const char* pName) {
  if (instance != VK_NULL_HANDLE) current_instance = instance;
  const std::string_view name = pName;
  if (name == "vkGetPhysicalDeviceProperties") return reinterpret_cast<PFN_vkVoidFunction>(get_properties);
  if (name == "vkGetPhysicalDeviceProperties2") return reinterpret_cast<PFN_vkVoidFunction>(get_more_properties);
  if (name == "vkGetPhysicalDeviceMemoryProperties2") return reinterpret_cast<PFN_vkVoidFunction>(get_memory);
  if (name == "vkEnumeratePhysicalDevices") return reinterpret_cast<PFN_vkVoidFunction>(list);
  if (name == "vkAllocateMemory") return reinterpret_cast<PFN_vkVoidFunction>(allocate);
  if (name == "vkQueueSubmit") return reinterpret_cast<PFN_vkVoidFunction>(submit);
  return find_real(instance, pName);
}

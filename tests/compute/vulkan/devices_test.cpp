// What the back end makes of devices that are not at hand.
#include <array>

#include "compute/cpu/cpu_backend.h"
#include "compute/operations/operation_suite.h"
#include "compute/vulkan/memory.h"
#include "compute/vulkan/replaced.h"
#include "compute/vulkan/shaders.h"

namespace weir {
namespace {

using testing::ElementsAre;
using vulkan::MemoryUse;

constexpr size_t kGibibyte = size_t{1} << 30;
constexpr VkMemoryPropertyFlags kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
constexpr VkMemoryPropertyFlags kVisible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
constexpr VkMemoryPropertyFlags kCoherent = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
constexpr VkMemoryPropertyFlags kCached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT;

// As RADV reports Strix Halo, and much as it reports a card.
constexpr VkPhysicalDeviceMemoryProperties kTwoHeaps{
    4,
    {{kLocal, 1}, {kVisible | kCoherent, 0}, {kLocal | kVisible | kCoherent, 1}, {kVisible | kCoherent | kCached, 0}},
    2,
    {{37 * kGibibyte, 0}, {75 * kGibibyte, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}}};

std::vector<uint32_t> types_for(GpuKind kind, const VkPhysicalDeviceMemoryProperties& memory, MemoryUse use) {
  return vulkan::memory_types_for(kind, memory, use, ~0U);
}

TEST(GpuMemory, AnIntegratedGpuUsesEveryHeapAndACardItsOwn) {
  EXPECT_THAT(types_for(GpuKind::integrated, kTwoHeaps, MemoryUse::device), ElementsAre(0, 2, 1, 3));
  EXPECT_THAT(types_for(GpuKind::discrete, kTwoHeaps, MemoryUse::device), ElementsAre(0, 2));
  EXPECT_EQ(types_for(GpuKind::discrete, kTwoHeaps, MemoryUse::tables).front(), 2U);
  EXPECT_EQ(types_for(GpuKind::discrete, kTwoHeaps, MemoryUse::uploads).front(), 1U);

  const Replaced<vkGetPhysicalDeviceProperties> integrated(
      [](VkPhysicalDevice device, VkPhysicalDeviceProperties* found) {
        Replaced<vkGetPhysicalDeviceProperties>::real(device, found);
        found->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
      });
  const Replaced<vkGetPhysicalDeviceMemoryProperties2> heaps(
      [](VkPhysicalDevice /*device*/, VkPhysicalDeviceMemoryProperties2* found) {
        found->memoryProperties = kTwoHeaps;
      });
  EXPECT_EQ(find_gpus().gpus.front().memory_bytes, 112 * kGibibyte);
}

TEST(GpuMemory, WhatTheFirmwareCarvedOutIsNotTheHosts) {
  const Gpu halo{.free_bytes = 112 * kGibibyte, .own_free_bytes = 96 * kGibibyte};
  EXPECT_EQ(halo.available_bytes(10 * kGibibyte), 106 * kGibibyte);
  EXPECT_EQ(halo.available_bytes(30 * kGibibyte), 112 * kGibibyte);
  EXPECT_EQ(halo.host_share(90 * kGibibyte), 0U);
  EXPECT_EQ(halo.host_share(100 * kGibibyte), 4 * kGibibyte);
}

TEST(GpuMemory, ResultsComeThroughCachedMemoryThatIsInvalidated) {
  constexpr VkPhysicalDeviceMemoryProperties kMeteorLake{
      3,
      {{kLocal, 0}, {kLocal | kVisible | kCoherent, 0}, {kLocal | kVisible | kCached, 0}},
      1,
      {{16 * kGibibyte, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}}};
  EXPECT_THAT(types_for(GpuKind::integrated, kMeteorLake, MemoryUse::downloads), ElementsAre(2, 1));

  const auto backend = make_vulkan_backend(test_gpu(), make_cpu_backend(1));
  const Tensor x = backend->write(Values(4, 1), 4);
  const Replaced<vkGetPhysicalDeviceMemoryProperties> incoherent(
      [](VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties* found) {
        Replaced<vkGetPhysicalDeviceMemoryProperties>::real(device, found);
        for (VkMemoryType& type : found->memoryTypes) type.propertyFlags &= ~kCoherent;
      });
  static int invalidations = 0;
  const Replaced<vkInvalidateMappedMemoryRanges> spy([](auto... arguments) {
    ++invalidations;
    return Replaced<vkInvalidateMappedMemoryRanges>::real(arguments...);
  });
  EXPECT_EQ(read_all(*backend, x), Values(4, 1));
  EXPECT_EQ(invalidations, 1);
}

TEST(GpuCommands, ShadersAskToKeepSmallHalvesWhereTheDeviceCan) {
  static std::vector<uint32_t> asked;
  const Replaced<vkCreateShaderModule> spy([](VkDevice device, const VkShaderModuleCreateInfo* given, auto... rest) {
    asked.assign(given->pCode, given->pCode + given->codeSize / 4);
    const std::span plain = vulkan::shader_code(vulkan::Shader::count_lanes);
    const VkShaderModuleCreateInfo info{given->sType, nullptr, 0, plain.size_bytes(), plain.data()};
    return Replaced<vkCreateShaderModule>::real(device, &info, rest...);
  });
  for (const bool can : {false, true}) {
    Gpu gpu = test_gpu();
    gpu.keeps_small_halves = can;
    make_vulkan_backend(gpu, make_cpu_backend(1))->test_subgroups();
    // OpCapability DenormPreserve, and the end of OpExecutionMode DenormPreserve 16.
    for (const std::array words : {std::array{0x20011U, 4464U}, {4459U, 16U}})
      EXPECT_EQ(std::search(asked.begin(), asked.end(), words.begin(), words.end()) != asked.end(), can);
  }
}

}  // namespace
}  // namespace weir

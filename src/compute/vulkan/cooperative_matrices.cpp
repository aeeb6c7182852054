#include "compute/vulkan/cooperative_matrices.h"

#include <algorithm>
#include <vector>

#include "compute/vulkan/device.h"

namespace weir::vulkan {
namespace {

constexpr uint32_t kFloat32Component = 1;
constexpr uint32_t kInt8Component = 3;
constexpr uint32_t kInt32Component = 5;
constexpr uint32_t kSubgroupScope = 3;

struct MatrixProperties {
  uint32_t type = 1000506001;
  void* next = nullptr;
  int rows = 0;
  int columns = 0;
  int depth = 0;
  uint32_t first = 0;  // these four are the types of the components
  uint32_t second = 0;
  uint32_t addend = 0;
  uint32_t result = 0;
  VkBool32 saturates = VK_FALSE;
  uint32_t scope = 0;
};

}  // namespace

std::optional<Fragment> find_fragment(VkInstance instance, VkPhysicalDevice device) {
  const auto list = reinterpret_cast<VkResult (*)(VkPhysicalDevice, uint32_t*, MatrixProperties*)>(
      vkGetInstanceProcAddr(instance, "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  if (list == nullptr) return std::nullopt;
  uint32_t count = 0;
  check(list(device, &count, nullptr), "list a device's matrices");
  std::vector<MatrixProperties> all(count);
  check(list(device, &count, all.data()), "list a device's matrices");
  std::erase_if(all, [](const MatrixProperties& one) { return one.scope != kSubgroupScope || one.saturates != 0; });

  const auto is_among = [](int size, std::initializer_list<int> sizes) { return std::ranges::count(sizes, size) > 0; };
  std::optional<Fragment> best;
  for (const MatrixProperties& one : all) {
    const bool has_floats = std::ranges::any_of(all, [&](const MatrixProperties& other) {
      return other.rows == one.rows && other.columns == one.columns && other.result == kFloat32Component;
    });
    const Fragment fragment{one.rows, one.columns, one.depth};
    if (has_floats && one.first == kInt8Component && one.second == kInt8Component && one.addend == kInt32Component &&
        one.result == kInt32Component && is_among(one.rows, {8, 16}) && is_among(one.columns, {8, 16}) &&
        is_among(one.depth, {8, 16, 32}) && (!best || fragment.multiply_adds() > best->multiply_adds()))
      best = fragment;
  }
  return best;
}

}  // namespace weir::vulkan

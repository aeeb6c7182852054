#pragma once

#include <map>
#include <span>
#include <vector>

#include "compute/vulkan/replaced.h"

namespace weir {

// Makes fma() round once, as GPUs do and lavapipe does not, in the devices and shaders that are made while it lives.
// The product of two floats is exact in doubles, and rounding the sum twice matters once in 500 million times.
class FusedArithmetic {
 private:
  // SPIR-V's numbers.
  enum Opcode : uint32_t {
    kExtendedInstruction = 12,
    kCapability = 17,
    kFloatType = 22,
    kVectorType = 23,
    kDecorate = 71,
    kConvert = 115,
    kAdd = 129,
    kMultiply = 133
  };
  static constexpr uint32_t kFloat64 = 10;
  static constexpr uint32_t kFma = 50;
  static constexpr uint32_t kNoContraction = 42;

  static std::vector<uint32_t> rewrite(std::span<const uint32_t> code) {
    std::vector<uint32_t> words(code.begin(), code.begin() + 5);
    const auto add = [&](Opcode opcode, std::initializer_list<uint32_t> operands) {
      words.push_back((operands.size() + 1) << 16 | opcode);
      words.insert(words.end(), operands);
    };
    uint32_t next = code[3];
    std::map<uint32_t, uint32_t> wide;  // types
    std::vector<uint32_t> decorations;
    size_t last_decoration = 0;
    add(kCapability, {kFloat64});
    for (code = code.subspan(5); !code.empty(); code = code.subspan(code[0] >> 16)) {
      const uint32_t opcode = code[0] & 0xFFFF;
      if (opcode == kExtendedInstruction && code[4] == kFma) {
        const uint32_t type = wide.at(code[1]);
        for (uint32_t operand = 0; operand < 3; ++operand) add(kConvert, {type, next + operand, code[5 + operand]});
        add(kMultiply, {type, next + 3, next, next + 1});
        add(kAdd, {type, next + 4, next + 3, next + 2});
        add(kConvert, {code[1], code[2], next + 4});
        // Or the driver may drop a rounding between two of them.
        for (const uint32_t end = next + 5; next < end; ++next)
          decorations.insert(decorations.end(), {3 << 16 | kDecorate, next, kNoContraction});
        continue;
      }
      if (opcode == kDecorate) last_decoration = words.size();
      words.insert(words.end(), code.begin(), code.begin() + (code[0] >> 16));
      if (opcode == kFloatType) add(kFloatType, {wide[code[1]] = next++, 64});
      if (opcode == kVectorType && wide.contains(code[2]))
        add(kVectorType, {wide[code[1]] = next++, wide[code[2]], code[3]});
    }
    words.insert(words.begin() + static_cast<ptrdiff_t>(last_decoration), decorations.begin(), decorations.end());
    words[3] = next;
    return words;
  }

  static VkResult create_module(VkDevice device, const VkShaderModuleCreateInfo* given,
                                const VkAllocationCallbacks* callbacks, VkShaderModule* module) {
    const std::vector<uint32_t> code = rewrite({given->pCode, given->codeSize / 4});
    const VkShaderModuleCreateInfo info{given->sType, nullptr, 0, 4 * code.size(), code.data()};
    return Replaced<vkCreateShaderModule>::real(device, &info, callbacks, module);
  }

  static VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                                const VkAllocationCallbacks* callbacks, VkDevice* device) {
    static_cast<VkPhysicalDeviceFeatures2*>(const_cast<void*>(info->pNext))->features.shaderFloat64 = VK_TRUE;
    return Replaced<vkCreateDevice>::real(physical, info, callbacks, device);
  }

  Replaced<vkCreateShaderModule> module_{create_module};
  Replaced<vkCreateDevice> device_{create_device};
};

}  // namespace weir

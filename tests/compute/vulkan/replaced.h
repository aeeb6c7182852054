#pragma once

#include <volk.h>

#include <type_traits>
#include <utility>

#include "compute/vulkan/test_gpu.h"

namespace weir {

// Puts a function of the test in the place of one of Vulkan's, for as long as it lives.
template <auto& Function>
class Replaced {
 public:
  using Pointer = std::remove_reference_t<decltype(Function)>;

  explicit Replaced(Pointer replacement) {
    test_gpu();  // loads the real one
    real = std::exchange(Function, replacement);
  }
  Replaced(const Replaced&) = delete;
  Replaced& operator=(const Replaced&) = delete;
  ~Replaced() { Function = real; }

  static inline Pointer real = nullptr;
};

}  // namespace weir

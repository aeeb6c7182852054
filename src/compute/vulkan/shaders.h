// The compiled shaders. The build generates these functions.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace weir::vulkan {

// Those named `dot` use the device's integer dot product, and those named `matrix` its cooperative matrices.
enum class Shader {
  rows,
  attention,
  store_block_keys,
  score_blocks,
  pick_blocks,
  route,
  delta_inputs,
  delta_recurrence,
  candidates,
  count_lanes,
  float_few,
  float_many,
  integer_few,
  integer_many,
  integer_probes,
  dot_few,
  dot_many,
  dot_probes,
  matrix_many,
  matrix_probes  // the last
};
inline constexpr int kShaderCount = static_cast<int>(Shader::matrix_probes) + 1;

// Its SPIR-V, or nothing if the build's compiler was too old for it.
std::span<const uint32_t> shader_code(Shader shader);
std::string_view shader_name(Shader shader);

}  // namespace weir::vulkan

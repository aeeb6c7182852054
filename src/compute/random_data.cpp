#include "compute/random_data.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace weir {

std::vector<float> random_values(size_t count, unsigned seed, float deviation) {
  std::mt19937 generator(seed);
  std::normal_distribution<float> normal(0, deviation);
  std::vector<float> values(count);
  for (float& value : values) value = normal(generator);
  return values;
}

WeightData random_weights(WeightType type, int rows, int columns, unsigned seed, int count) {
  std::mt19937 generator(seed);
  const WeightTypeInfo& info = describe(type);
  const size_t matrix_bytes = rows * row_bytes(type, columns);
  const auto bytes = std::make_shared<std::vector<std::byte>>(matrix_bytes * count);
  std::vector<float> values(info.block_values);
  for (size_t start = 0; start < bytes->size(); start += info.block_bytes) {
    const std::span<std::byte> block = std::span(*bytes).subspan(start, info.block_bytes);
    for (std::byte& byte : block) byte = static_cast<std::byte>(generator());
    // Bytes are redrawn until the scales, wherever the type keeps them, are of a usual size.
    for (;;) {
      dequantise(type, block.data(), values);
      if (std::all_of(values.begin(), values.end(), [](float x) { return std::abs(x) < 4; }) &&
          std::any_of(values.begin(), values.end(), [](float x) { return std::abs(x) > 0.01F; }))
        break;
      for (size_t i = 0; i < std::min<size_t>(4, block.size()); ++i) {
        block[i] = static_cast<std::byte>(generator());
        block[block.size() - 1 - i] = static_cast<std::byte>(generator());
      }
    }
  }
  WeightData data{.type = type, .rows = rows, .columns = columns, .owner = bytes};
  for (int index = 0; index < count; ++index) data.matrices.push_back(bytes->data() + index * matrix_bytes);
  return data;
}

std::vector<float> exact_inputs(int rows, int columns) {
  std::vector<float> x = random_values(static_cast<size_t>(rows) * columns, 8, 50);
  for (size_t i = 0; i < x.size(); ++i) {
    const int column = static_cast<int>(i % columns);
    const float level = column % 32 == 0 ? 127 : std::clamp(std::round(x[i]), -127.0F, 127.0F);
    x[i] = std::ldexp(level, -7 - (column / 256 + static_cast<int>(i / columns)) % 3);
  }
  return x;
}

}  // namespace weir

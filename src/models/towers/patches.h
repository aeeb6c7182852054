// A picture as a vision tower reads it. Patches go token by token, and row by row within the square of a token, so
// those that become one token are adjacent.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "media/media.h"

namespace weir {

// Of the values of a patch.
enum class PixelOrder {
  interleaved,  // row, column, channel
  planar,       // channel, row, column
  planar_twice  // channel, two equal moments, row, column
};

struct PatchShape {
  int side = 16;  // in pixels
  int group = 1;  // the side of a token, in patches
  PixelOrder order = PixelOrder::planar;
  // A value is (byte / 255 - mean) / deviation.
  std::array<float, 3> mean{0, 0, 0};
  std::array<float, 3> deviation{1, 1, 1};

  int cell() const { return side * group; }
  int per_token() const { return group * group; }
  int values() const { return (order == PixelOrder::planar_twice ? 6 : 3) * side * side; }
};

// Some consecutive patches.
struct Patches {
  ImageSize grid;  // of the whole picture, in patches
  int first = 0;
  std::vector<int32_t> rows;  // in the grid, for each
  std::vector<int32_t> columns;

  int count() const { return static_cast<int>(rows.size()); }
};

// All of a picture, whose sides are whole cells, in slices of whole tokens.
std::vector<Patches> slice_patches(ImageSize size, const PatchShape& shape);

// -> [patches.count(), shape.values()]
std::vector<float> patch_values(const Image& image, const Patches& patches, const PatchShape& shape);

}  // namespace weir

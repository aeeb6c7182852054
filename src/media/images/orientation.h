// EXIF's eight orientations.
#pragma once

#include <string_view>

#include "media/media.h"

namespace weir {

inline constexpr std::string_view kExifMark{"Exif\0\0", 6};

// The block may start with kExifMark. One that says nothing valid gives 1.
int read_orientation(std::string_view exif);

constexpr bool swaps_sides(int orientation) { return orientation >= 5; }
constexpr ImageSize oriented(ImageSize size, int orientation) {
  return swaps_sides(orientation) ? ImageSize{size.height, size.width} : size;
}

Image upright(Image stored, int orientation);

}  // namespace weir

#include "media/images/fitting.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/error.h"
#include "media/images/resizer.h"

namespace weir {
namespace {

constexpr int kMostAspectRatio = 200;

// The other side, for a longer one of this length.
int shorter_side(ImageSize size, int longer) {
  const double ratio = static_cast<double>(size.width) / size.height;
  return static_cast<int>(size.width >= size.height ? longer / ratio : longer * ratio);
}

ImageSize shaped_like(ImageSize size, int longer, int shorter) {
  return size.width >= size.height ? ImageSize{longer, shorter} : ImageSize{shorter, longer};
}

}  // namespace

ImageSize fill_budget(ImageSize size, int cell, int budget, int longest) {
  const double factor = std::sqrt(static_cast<double>(budget) * cell * cell / static_cast<double>(size.pixels()));
  const auto [short_side, long_side] = std::minmax(size.width, size.height);
  int longer = static_cast<int>(factor * long_side / cell);
  const int shorter = static_cast<int>(factor * short_side / cell);
  if (shorter == 0) longer = std::min(long_side / short_side, budget);
  return shaped_like(size, cell * std::min(longer, longest), cell * std::clamp(shorter, 1, longest));
}

ImageSize round_to_cells(ImageSize size, int cell, ImageBudget budget) {
  const auto [short_side, long_side] = std::minmax(size.width, size.height);
  if (long_side > kMostAspectRatio * short_side) {
    throw RequestError("the image has {} x {} pixels, and this model takes no side over {} times the other", size.width,
                       size.height, kMostAspectRatio);
  }
  const auto in_cells = [&](const auto& count) {
    return ImageSize{cell * static_cast<int>(count(size.width)), cell * static_cast<int>(count(size.height))};
  };
  const auto pixels = static_cast<double>(size.pixels());
  const int64_t area = int64_t{cell} * cell;
  ImageSize fitted = in_cells([&](double side) { return std::nearbyint(side / cell); });
  if (fitted.pixels() > area * budget.most) {
    const double shrinking = std::sqrt(pixels / static_cast<double>(area * budget.most));
    fitted = in_cells([&](double side) { return std::max(1.0, std::floor(side / shrinking / cell)); });
  } else if (fitted.pixels() < area * budget.least) {
    const double growth = std::sqrt(static_cast<double>(area * budget.least) / pixels);
    fitted = in_cells([&](double side) { return std::ceil(side * growth / cell); });
  }
  return fitted;
}

ImageSize scale_to_edge(ImageSize size, int edge) {
  return shaped_like(size, edge, std::max(1, round_up(shorter_side(size, edge), 2)));
}

ImageSize round_to_tiles(ImageSize size, int tile) {
  const int longer = round_up(std::max(size.width, size.height), tile);
  return shaped_like(size, longer, round_up(std::max(1, shorter_side(size, longer)), tile));
}

std::vector<Image> cut_tiles(const Image& image, int tile) {
  const Image whole = resize(image, round_to_tiles(image.size, tile), Filter::lanczos);
  const ImageSize square{tile, tile};
  if (whole.size == square) return {whole};
  std::vector<Image> tiles;
  for (int top = 0; top < whole.size.height; top += tile) {
    for (int left = 0; left < whole.size.width; left += tile) {
      Image& part = tiles.emplace_back(Image{square, std::vector<uint8_t>(3 * square.pixels())});
      for (int row = 0; row < tile; ++row)
        std::copy_n(&whole.bytes[whole.offset(top + row, left)], 3 * tile, &part.bytes[part.offset(row)]);
    }
  }
  tiles.push_back(resize(whole, square, Filter::lanczos));
  return tiles;
}

}  // namespace weir

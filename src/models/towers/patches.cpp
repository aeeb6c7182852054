#include "models/towers/patches.h"

#include "base/arithmetic.h"

namespace weir {
namespace {

// Enough to keep the products at their full rate, and few enough to keep their results in the caches.
constexpr int kSlicePatches = 264;

}  // namespace

std::vector<Patches> slice_patches(ImageSize size, const PatchShape& shape) {
  const ImageSize grid{size.width / shape.side, size.height / shape.side};
  const int across = grid.width / shape.group;
  const int tokens = across * (grid.height / shape.group);
  const int slice_tokens = divide_up(tokens, divide_up(tokens, std::max(1, kSlicePatches / shape.per_token())));
  std::vector<Patches> slices;
  for (int token = 0; token < tokens; ++token) {
    if (token % slice_tokens == 0) slices.push_back({grid, token * shape.per_token()});
    for (int patch = 0; patch < shape.per_token(); ++patch) {
      slices.back().rows.push_back(token / across * shape.group + patch / shape.group);
      slices.back().columns.push_back(token % across * shape.group + patch % shape.group);
    }
  }
  return slices;
}

std::vector<float> patch_values(const Image& image, const Patches& patches, const PatchShape& shape) {
  std::array<std::array<float, 256>, 3> levels{};
  for (int channel = 0; channel < 3; ++channel) {
    for (int byte = 0; byte < 256; ++byte)
      levels[channel][byte] = (static_cast<float>(byte) / 255 - shape.mean[channel]) / shape.deviation[channel];
  }
  const bool is_interleaved = shape.order == PixelOrder::interleaved;
  const int pixel_step = is_interleaved ? 3 : 1;
  const int channel_step = is_interleaved ? 1 : shape.values() / 3;
  const int echo = shape.order == PixelOrder::planar_twice ? shape.side * shape.side : 0;

  std::vector<float> values(static_cast<size_t>(patches.count()) * shape.values());
  for (int patch = 0; patch < patches.count(); ++patch) {
    size_t pixel = static_cast<size_t>(patch) * shape.values();
    for (int row = 0; row < shape.side; ++row) {
      size_t byte = image.offset(patches.rows[patch] * shape.side + row, patches.columns[patch] * shape.side);
      for (int column = 0; column < shape.side; ++column, pixel += pixel_step) {
        for (size_t channel = 0, to = pixel; channel < 3; ++channel, to += channel_step)
          values[to] = values[to + echo] = levels[channel][image.bytes[byte++]];
      }
    }
  }
  return values;
}

}  // namespace weir

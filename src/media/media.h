// Pictures and sounds, once they are decoded.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace weir {

enum class MediaKind { image, audio };

constexpr std::string_view name_of(MediaKind kind) { return kind == MediaKind::image ? "image" : "audio"; }

inline constexpr size_t kLargestMediaFile = size_t{128} << 20;
inline constexpr int64_t kMostPixels = int64_t{1} << 28;
inline constexpr int kLongestImageSide = 65535;
inline constexpr int kLongestSoundSeconds = 7200;

inline constexpr int kSampleRate = 16000;

struct ImageSize {
  int width = 0;
  int height = 0;

  int64_t pixels() const { return int64_t{width} * height; }
  bool operator==(const ImageSize&) const = default;
};

struct Image {
  ImageSize size;
  std::vector<uint8_t> bytes;  // [height, width, red green blue]

  size_t offset(int row, int column = 0) const { return 3 * (static_cast<size_t>(row) * size.width + column); }
};

// What a tower takes at once: one of the two.
struct MediaInput {
  Image image;
  std::vector<float> samples;  // one channel, at kSampleRate

  MediaKind kind() const { return samples.empty() ? MediaKind::image : MediaKind::audio; }
};

}  // namespace weir

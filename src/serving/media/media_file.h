// A picture or a sound as a request gives it, and how its bytes are had.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "media/media.h"

namespace weir {

inline constexpr size_t kMostMediaFiles = 1000;
inline constexpr size_t kMostMediaBytes = size_t{256} << 20;  // of all files of a request

enum class MediaEncoding { bytes, base64, url };
enum class ImageDetail { usual, low, high };

struct MediaFile {
  MediaKind kind = MediaKind::image;
  std::string name;  // which errors start with, such as "messages[0].content[1]"
  MediaEncoding encoding = MediaEncoding::bytes;
  std::string_view source;  // the door keeps it until the task is made
  ImageDetail detail = ImageDetail::usual;
};

// Fetches a URL only from one of `domains`, and follows redirects only to them. Throws RequestError, which does not
// name the file.
std::string read_media_bytes(const MediaFile& file, std::span<const std::string> domains);

}  // namespace weir

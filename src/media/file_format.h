// Tells a file's format by its first bytes. Names and media types are often wrong.
#pragma once

#include <optional>
#include <string_view>

#include "media/media.h"

namespace weir {

enum class MediaCodec { jpeg, png, webp, gif, sound, unsupported };

struct FileFormat {
  std::string_view name;
  MediaCodec codec;
  MediaKind kind;  // a video counts as an image
};

// Nothing if it is no known picture, sound or video.
std::optional<FileFormat> identify_media(std::string_view bytes);

// Throws RequestError, which names the format, unless weir reads it as this kind and it is within the limit.
FileFormat require_media(std::string_view bytes, MediaKind kind);

}  // namespace weir

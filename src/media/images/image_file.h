// A JPEG, PNG, WebP or GIF file. Failures are RequestErrors that name the cause, but not the file.
#pragma once

#include <string_view>

#include "media/images/decoder.h"
#include "media/images/resizer.h"

namespace weir {

class ImageFile {
 public:
  // Reads only the header, and checks the limits. The bytes must outlive it.
  explicit ImageFile(std::string_view bytes);

  // Upright.
  ImageSize size() const;
  // Upright, on white where it is transparent, and stretched to `to`. Also throws OutOfMemoryError.
  Image decode(ImageSize to, Filter filter) const;

 private:
  std::string_view bytes_;
  const ImageDecoder* decoder_;
  ImageHeader header_;
};

}  // namespace weir

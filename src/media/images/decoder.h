// What each format of pictures supplies. All functions throw RequestError for a damaged file.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "media/media.h"

namespace weir {

struct ImageHeader {
  ImageSize size;         // as it is stored
  int orientation = 1;    // EXIF's, from 1 to 8
  size_t held_bytes = 0;  // what decoding takes, where that is more than a few rows
};

// Gets each row from the top, as red, green and blue.
using RowSink = std::function<void(const uint8_t* row)>;

struct ImageDecoder {
  ImageHeader (*read_header)(std::string_view file);
  // Of an animation, the first frame.
  void (*decode)(std::string_view file, const RowSink& sink);
  // If set, it finds the usual damage in a fraction of the time that decoding takes.
  void (*check)(std::string_view file) = nullptr;
};

extern const ImageDecoder kJpegDecoder;
extern const ImageDecoder kPngDecoder;
extern const ImageDecoder kWebpDecoder;
extern const ImageDecoder kGifDecoder;

inline const uint8_t* unsigned_bytes(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }

// Turns pixels with alpha into pixels without, at the start of the same row.
inline const uint8_t* lay_on_white(uint8_t* row, size_t width) {
  for (size_t pixel = 0; pixel < width; ++pixel) {
    const int alpha = row[4 * pixel + 3];
    for (size_t channel = 0; channel < 3; ++channel)
      row[3 * pixel + channel] = (row[4 * pixel + channel] * alpha + 255 * (255 - alpha) + 127) / 255;
  }
  return row;
}

}  // namespace weir

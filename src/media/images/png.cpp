#include <png.h>
#include <zlib.h>

#include <algorithm>
#include <new>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/pinned.h"
#include "media/images/decoder.h"
#include "media/images/orientation.h"

namespace weir {
namespace {

[[noreturn]] void refuse_png(png_structp /*state*/, const char* cause) {
  throw RequestError("the PNG file cannot be read: {}", cause);
}

class PngReader : Pinned {
 public:
  PngReader() {
    if (info == nullptr) throw std::bad_alloc();
  }
  ~PngReader() { png_destroy_read_struct(&state, &info, nullptr); }

  void open(std::string_view file) {
    rest_ = file;
    png_set_read_fn(state, &rest_, [](png_structp reading, png_bytep bytes, size_t count) {
      auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(reading));
      if (count > rest.size()) refuse_png(reading, "it is cut short");
      std::copy_n(rest.begin(), count, bytes);
      rest.remove_prefix(count);
    });
    // Texts and profiles would be inflated for nothing.
    png_set_keep_unknown_chunks(state, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(state, info);
  }

  png_structp state =
      png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, refuse_png, [](png_structp, const char*) {});
  png_infop info = png_create_info_struct(state);

 private:
  std::string_view rest_;
};

// Calls `visit(chunk, checksum)` with each chunk's name and data, without inflating any.
template <typename Visit>
void for_each_png_chunk(std::string_view file, const Visit& visit) {
  constexpr size_t kSignatureBytes = 8;
  constexpr size_t kFrameBytes = 12;
  for (file.remove_prefix(kSignatureBytes); file.size() >= kFrameBytes && file.substr(4, 4) != "IEND";) {
    const size_t size = png_get_uint_32(unsigned_bytes(file));
    if (size > file.size() - kFrameBytes) refuse_png(nullptr, "it is cut short");
    visit(file.substr(4, 4 + size), png_get_uint_32(unsigned_bytes(file) + 8 + size));
    file.remove_prefix(kFrameBytes + size);
  }
}

ImageHeader read_png_header(std::string_view file) {
  PngReader reader;
  reader.open(file);
  ImageHeader header{{static_cast<int>(png_get_image_width(reader.state, reader.info)),
                      static_cast<int>(png_get_image_height(reader.state, reader.info))}};
  if (png_get_interlace_type(reader.state, reader.info) != PNG_INTERLACE_NONE)
    header.held_bytes = 4 * header.size.pixels();
  // It may follow the pixels.
  for_each_png_chunk(file, [&](std::string_view chunk, uint32_t /*checksum*/) {
    if (chunk.starts_with("eXIf")) header.orientation = read_orientation(chunk.substr(4));
  });
  return header;
}

void check_png(std::string_view file) {
  if (file.rfind("IEND") == std::string_view::npos) refuse_png(nullptr, "it is cut short");
  for_each_png_chunk(file, [](std::string_view chunk, uint32_t checksum) {
    if (chunk.starts_with("IDAT") && crc32_z(0, unsigned_bytes(chunk), chunk.size()) != checksum)
      refuse_png(nullptr, "IDAT: CRC error");
  });
}

void decode_png(std::string_view file, const RowSink& sink) {
  PngReader reader;
  reader.open(file);
  png_structp state = reader.state;
  png_set_expand(state);
  png_set_strip_16(state);
  png_set_gray_to_rgb(state);
  const int passes = png_set_interlace_handling(state);
  png_read_update_info(state, reader.info);
  const size_t height = png_get_image_height(state, reader.info);
  const size_t width = png_get_image_width(state, reader.info);
  const bool has_alpha = png_get_channels(state, reader.info) == 4;
  const size_t row_bytes = png_get_rowbytes(state, reader.info);
  std::vector<uint8_t> rows(row_bytes * (passes > 1 ? height : 1));
  for (int pass = 1; pass <= passes; ++pass) {
    for (size_t index = 0; index < height; ++index) {
      throw_if_cancelled();
      uint8_t* const row = &rows[passes > 1 ? index * row_bytes : 0];
      png_read_row(state, row, nullptr);
      if (pass == passes) sink(has_alpha ? lay_on_white(row, width) : row);
    }
  }
}

}  // namespace

const ImageDecoder kPngDecoder{read_png_header, decode_png, check_png};

}  // namespace weir

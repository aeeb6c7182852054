#include <cstdio>  // which jpeglib.h needs first

// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "base/cancellation.h"
#include "base/error.h"
#include "base/pinned.h"
#include "media/images/decoder.h"
#include "media/images/orientation.h"

namespace weir {
namespace {

// Each scan passes over the whole picture. Encoders write about ten.
constexpr int kMostScans = 100;

[[noreturn]] void refuse_jpeg(j_common_ptr state) {
  char message[JMSG_LENGTH_MAX];
  state->err->format_message(state, message);
  throw RequestError("the JPEG file cannot be read: {}", message);
}

// After these warnings libjpeg would make up the missing pixels.
void judge_jpeg_message(j_common_ptr state, int level) {
  const int code = state->err->msg_code;
  if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER || code == JWRN_HUFF_BAD_CODE ||
                    code == JWRN_ARITH_BAD_CODE || code == JWRN_MUST_RESYNC))
    refuse_jpeg(state);
}

void watch_jpeg(j_common_ptr state) {
  throw_if_cancelled();
  if (reinterpret_cast<j_decompress_ptr>(state)->input_scan_number > kMostScans)
    throw RequestError("the JPEG file has more than the limit of {} scans", kMostScans);
}

class JpegReader : Pinned {
 public:
  JpegReader() {
    state_.err = jpeg_std_error(&errors_);
    errors_.error_exit = refuse_jpeg;
    errors_.emit_message = judge_jpeg_message;
    jpeg_create_decompress(&state_);
    state_.progress = &progress_;
  }
  ~JpegReader() { jpeg_destroy_decompress(&state_); }

  jpeg_decompress_struct& open(std::string_view file) {
    jpeg_mem_src(&state_, unsigned_bytes(file), file.size());
    jpeg_save_markers(&state_, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(&state_, TRUE);
    return state_;
  }

 private:
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{.progress_monitor = watch_jpeg};
  jpeg_decompress_struct state_{};
};

ImageHeader read_jpeg_header(std::string_view file) {
  JpegReader reader;
  jpeg_decompress_struct& state = reader.open(file);
  ImageHeader header{{static_cast<int>(state.image_width), static_cast<int>(state.image_height)}};
  for (jpeg_saved_marker_ptr marker = state.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view block(reinterpret_cast<const char*>(marker->data), marker->data_length);
    if (!block.starts_with(kExifMark)) continue;
    header.orientation = read_orientation(block);
    break;
  }
  if (jpeg_has_multiple_scans(&state) == FALSE) return header;
  for (const jpeg_component_info& part : std::span(state.comp_info, state.num_components))
    header.held_bytes += sizeof(JBLOCK) * part.width_in_blocks * part.height_in_blocks;
  return header;
}

// Adobe's files, which are nearly all, store how much of each ink is missing.
void inks_to_colours(uint8_t* row, size_t width, bool is_inverted) {
  const auto missing = [&](size_t index) { return is_inverted ? row[index] : 255 - row[index]; };
  for (size_t pixel = 0; pixel < width; ++pixel) {
    const int black = missing(4 * pixel + 3);
    for (size_t ink = 0; ink < 3; ++ink) row[3 * pixel + ink] = (missing(4 * pixel + ink) * black + 127) / 255;
  }
}

void read_jpeg_rows(std::string_view file, int shrinking, const RowSink& sink) {
  JpegReader reader;
  jpeg_decompress_struct& state = reader.open(file);
  const bool has_inks = state.out_color_space == JCS_CMYK;
  if (!has_inks) state.out_color_space = JCS_RGB;
  state.scale_denom = shrinking * state.scale_num;
  jpeg_start_decompress(&state);
  std::vector<uint8_t> bytes(size_t{4} * state.output_width);
  for (uint8_t* row = bytes.data(); state.output_scanline < state.output_height; sink(row)) {
    jpeg_read_scanlines(&state, &row, 1);
    if (has_inks) inks_to_colours(row, state.output_width, state.saw_Adobe_marker != FALSE);
  }
}

}  // namespace

const ImageDecoder kJpegDecoder{
    .read_header = read_jpeg_header,
    .decode = [](std::string_view file, const RowSink& sink) { read_jpeg_rows(file, 1, sink); },
    .check = [](std::string_view file) { read_jpeg_rows(file, 8, [](const uint8_t* /*row*/) {}); }};

}  // namespace weir

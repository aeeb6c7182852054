#include "media/images/image_file.h"

#include <mutex>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/os/resources.h"
#include "media/file_format.h"
#include "media/images/orientation.h"

namespace weir {
namespace {

// Beyond this, finding damage at the end of a file could take seconds.
constexpr int64_t kQuicklyDecodedPixels = 1 << 24;
constexpr size_t kFreelyHeldBytes = size_t{32} << 20;

const ImageDecoder* decoder_for(MediaCodec codec) {
  switch (codec) {
    case MediaCodec::jpeg: return &kJpegDecoder;
    case MediaCodec::png: return &kPngDecoder;
    case MediaCodec::webp: return &kWebpDecoder;
    default: return &kGifDecoder;
  }
}

}  // namespace

ImageFile::ImageFile(std::string_view bytes)
    : bytes_(bytes),
      decoder_(decoder_for(require_media(bytes, MediaKind::image).codec)),
      header_(decoder_->read_header(bytes)) {
  const auto [width, height] = size();
  if (width < 1 || height < 1) throw RequestError("the image has no pixels");
  if (size().pixels() > kMostPixels || std::max(width, height) > kLongestImageSide) {
    throw RequestError("the image has {} x {} pixels, and the limits are {} in all and {} a side", width, height,
                       kMostPixels, kLongestImageSide);
  }
}

ImageSize ImageFile::size() const { return oriented(header_.size, header_.orientation); }

Image ImageFile::decode(ImageSize to, Filter filter) const {
  // Files that have to be whole in memory take turns.
  static std::mutex large_files;
  std::unique_lock turn(large_files, std::defer_lock);
  if (header_.held_bytes > kFreelyHeldBytes) {
    turn.lock();
    if (const size_t available = available_memory(); header_.held_bytes > available) {
      throw OutOfMemoryError("decoding an image takes {} MiB of memory, but {} MiB are available",
                             header_.held_bytes >> 20, available >> 20);
    }
  }
  if (decoder_->check != nullptr && size().pixels() > kQuicklyDecodedPixels) decoder_->check(bytes_);
  Resizer resizer(header_.size, oriented(to, header_.orientation), filter, swaps_sides(header_.orientation));
  decoder_->decode(bytes_, [&](const uint8_t* row) {
    throw_if_cancelled();
    resizer.add_row(row);
  });
  return upright(resizer.take(), header_.orientation);
}

}  // namespace weir

#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

#include "base/error.h"
#include "media/images/decoder.h"
#include "media/images/orientation.h"

namespace weir {
namespace {

[[noreturn]] void refuse_webp() { throw RequestError("the WebP file cannot be read: it is damaged or cut short"); }

ImageHeader read_webp_header(std::string_view file) {
  const WebPData data{unsigned_bytes(file), file.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> parts(WebPDemux(&data), WebPDemuxDelete);
  if (!parts) refuse_webp();
  ImageHeader header{{static_cast<int>(WebPDemuxGetI(parts.get(), WEBP_FF_CANVAS_WIDTH)),
                      static_cast<int>(WebPDemuxGetI(parts.get(), WEBP_FF_CANVAS_HEIGHT))}};
  header.held_bytes = 12 * header.size.pixels();  // two canvases, and a lossless frame
  if (WebPChunkIterator exif; WebPDemuxGetChunk(parts.get(), "EXIF", 1, &exif) != 0) {
    header.orientation = read_orientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size});
    WebPDemuxReleaseChunkIterator(&exif);
  }
  return header;
}

// The decoder of animations reads stills too.
void decode_webp(std::string_view file, const RowSink& sink) {
  const WebPData data{unsigned_bytes(file), file.size()};
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(WebPAnimDecoderNew(&data, nullptr),
                                                                                   WebPAnimDecoderDelete);
  WebPAnimInfo info;
  uint8_t* canvas = nullptr;
  int time = 0;
  if (!decoder || WebPAnimDecoderGetInfo(decoder.get(), &info) == 0 ||
      WebPAnimDecoderGetNext(decoder.get(), &canvas, &time) == 0)
    refuse_webp();
  for (size_t row = 0; row < info.canvas_height; ++row)
    sink(lay_on_white(canvas + 4 * row * info.canvas_width, info.canvas_width));
}

}  // namespace

const ImageDecoder kWebpDecoder{read_webp_header, decode_webp};

}  // namespace weir

#include <gif_lib.h>

#include <algorithm>
#include <memory>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/pinned.h"
#include "media/images/decoder.h"

namespace weir {
namespace {

// Stands at the pixels of the first frame.
class GifReader : Pinned {
 public:
  explicit GifReader(std::string_view file) : rest_(file) {
    int error = 0;
    gif_.reset(DGifOpen(&rest_, read_bytes, &error));
    if (!gif_) refuse(error);
    for (GifRecordType record = UNDEFINED_RECORD_TYPE; record != IMAGE_DESC_RECORD_TYPE;) {
      require(DGifGetRecordType(gif_.get(), &record));
      if (record == TERMINATE_RECORD_TYPE) refuse(D_GIF_ERR_NO_IMAG_DSCR);
      if (record == EXTENSION_RECORD_TYPE) read_extension();
    }
    require(DGifGetImageDesc(gif_.get()));
  }

  // A frame that reaches past the screen enlarges it.
  ImageSize size() const {
    const GifImageDesc& frame = gif_->Image;
    return {std::max(gif_->SWidth, frame.Left + frame.Width), std::max(gif_->SHeight, frame.Top + frame.Height)};
  }

  void decode(const RowSink& sink) {
    const GifImageDesc& frame = gif_->Image;
    const ColorMapObject* const palette = frame.ColorMap != nullptr ? frame.ColorMap : gif_->SColorMap;
    if (palette == nullptr) refuse(D_GIF_ERR_NO_COLOR_MAP);
    const std::vector<uint8_t> indices = read_indices();
    std::vector<uint8_t> colours(size_t{3} * size().width);
    for (int row = -frame.Top; row < size().height - frame.Top; ++row) {
      std::ranges::fill(colours, 255);
      for (int column = 0; row >= 0 && row < frame.Height && column < frame.Width; ++column) {
        const int index = indices[static_cast<size_t>(row) * frame.Width + column];
        if (index == control_.TransparentColor) continue;
        const GifColorType colour = index < palette->ColorCount ? palette->Colors[index] : GifColorType{};
        std::ranges::copy(std::array{colour.Red, colour.Green, colour.Blue},
                          &colours[size_t{3} * (frame.Left + column)]);
      }
      sink(colours.data());
    }
  }

 private:
  struct Close {
    void operator()(GifFileType* gif) const { DGifCloseFile(gif, nullptr); }
  };

  static int read_bytes(GifFileType* gif, GifByteType* bytes, int count) {
    auto& rest = *static_cast<std::string_view*>(gif->UserData);
    const size_t taken = rest.copy(reinterpret_cast<char*>(bytes), count);
    rest.remove_prefix(taken);
    return static_cast<int>(taken);
  }

  [[noreturn]] static void refuse(int error) {
    const char* const cause = error == D_GIF_ERR_READ_FAILED ? "it is cut short" : GifErrorString(error);
    throw RequestError("the GIF file cannot be read: {}", cause != nullptr ? cause : "it is damaged");
  }

  void require(int result) const {
    if (result == GIF_ERROR) refuse(gif_->Error);
  }

  void read_extension() {
    int code = 0;
    GifByteType* block = nullptr;
    require(DGifGetExtension(gif_.get(), &code, &block));
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr) DGifExtensionToGCB(block[0], block + 1, &control_);
    while (block != nullptr) require(DGifGetExtensionNext(gif_.get(), &block));
  }

  std::vector<uint8_t> read_indices() {
    const GifImageDesc& frame = gif_->Image;
    if (frame.Width < 1 || frame.Height < 1) refuse(D_GIF_ERR_IMAGE_DEFECT);
    std::vector<uint8_t> indices(static_cast<size_t>(frame.Width) * frame.Height);
    using Passes = std::vector<std::pair<int, int>>;
    for (const auto& [first, step] : frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
      for (int row = first; row < frame.Height; row += step) {
        throw_if_cancelled();
        require(DGifGetLine(gif_.get(), &indices[static_cast<size_t>(row) * frame.Width], frame.Width));
      }
    }
    return indices;
  }

  std::string_view rest_;
  std::unique_ptr<GifFileType, Close> gif_;
  GraphicsControlBlock control_{.TransparentColor = NO_TRANSPARENT_COLOR};
};

ImageHeader read_gif_header(std::string_view file) {
  const ImageSize size = GifReader(file).size();
  return {.size = size, .held_bytes = static_cast<size_t>(size.pixels())};
}

}  // namespace

const ImageDecoder kGifDecoder{read_gif_header,
                               [](std::string_view file, const RowSink& sink) { GifReader(file).decode(sink); }};

}  // namespace weir

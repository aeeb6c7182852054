#include "media/images/orientation.h"

#include <libexif/exif-data.h>

#include <algorithm>
#include <memory>
#include <string>

#include "media/images/decoder.h"

namespace weir {

int read_orientation(std::string_view exif) {
  const std::string block = std::string(exif.starts_with(kExifMark) ? "" : kExifMark).append(exif);
  const std::unique_ptr<ExifData, decltype(&exif_data_unref)> data(
      exif_data_new_from_data(unsigned_bytes(block), block.size()), exif_data_unref);
  const ExifEntry* const entry = data ? exif_content_get_entry(data->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
  if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
  const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(data.get()));
  return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

Image upright(Image stored, int orientation) {
  if (orientation == 1) return stored;
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  Image turned{oriented(stored.size, orientation), std::vector<uint8_t>(stored.bytes.size())};
  for (int row = 0; row < turned.size.height; ++row) {
    for (int column = 0; column < turned.size.width; ++column) {
      const int down = swaps_sides(orientation) ? column : row;
      const int across = swaps_sides(orientation) ? row : column;
      const size_t from = stored.offset(from_bottom ? stored.size.height - 1 - down : down,
                                        from_right ? stored.size.width - 1 - across : across);
      std::copy_n(&stored.bytes[from], 3, &turned.bytes[turned.offset(row, column)]);
    }
  }
  return turned;
}

}  // namespace weir

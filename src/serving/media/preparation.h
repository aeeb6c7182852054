// Takes a request's files to what its prompt needs. All headers are read, and the prompt's length is checked, before
// anything is decoded. Failures are RequestErrors that start with a file's name.
#pragma once

#include <vector>

#include "serving/media/media_file.h"
#include "serving/served_model.h"

namespace weir {

inline constexpr int64_t kMostPixelsInAll = int64_t{1} << 32;

class MediaPreparation {
 public:
  // The model has a tower for each file.
  MediaPreparation(const ServedModel& model, const CacheScope& scope, const std::vector<MediaFile>& files);

  // What they add to a rendered chat. For a sound that is not decoded yet, it follows from the header.
  size_t count_added_rows() const;
  // With `decodes_images` false, their spans have no content.
  MediaList finish(bool decodes_images = true) &&;

 private:
  struct Item {
    MediaKind kind = MediaKind::image;
    std::string name;
    std::string bytes;  // until it is decoded
    ImageSize fitted;
    Digest digest;
    Digest key;  // in the store
    std::shared_ptr<const PreparedMedia> media;
    bool is_ready = false;
  };

  void inspect(const MediaFile& file, const CacheScope& scope, Item& item);
  std::shared_ptr<PreparedMedia> lay_out(const Item& item, const MediaLayout& layout) const;
  void decode(Item& item) const;

  const ServedModel& model_;
  std::vector<Item> items_;
  size_t bytes_ = 0;
  int64_t pixels_ = 0;
};

}  // namespace weir

// Keeps the files that were used last, so that one is neither decoded nor encoded again when the text before it
// changes. Any thread may use it.
#pragma once

#include <list>
#include <map>
#include <mutex>

#include "serving/media/prepared_media.h"

namespace weir {

class MediaStore {
 public:
  explicit MediaStore(size_t limit_bytes) : limit_bytes_(limit_bytes) {}

  // Null if it has none.
  std::shared_ptr<const PreparedMedia> find(const Digest& key);
  // Returns the one to use, which is another if that came first.
  std::shared_ptr<const PreparedMedia> keep(const Digest& key, std::shared_ptr<const PreparedMedia> media,
                                            size_t bytes);

 private:
  struct Entry {
    Digest key;
    std::shared_ptr<const PreparedMedia> media;
    size_t bytes;
  };

  const size_t limit_bytes_;
  std::mutex mutex_;
  size_t bytes_ = 0;
  std::list<Entry> entries_;  // the last used comes first
  std::map<Digest, std::list<Entry>::iterator> places_;
};

}  // namespace weir

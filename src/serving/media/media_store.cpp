#include "serving/media/media_store.h"

namespace weir {

std::shared_ptr<const PreparedMedia> MediaStore::find(const Digest& key) {
  const std::lock_guard lock(mutex_);
  const auto place = places_.find(key);
  if (place == places_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, place->second);
  return entries_.front().media;
}

std::shared_ptr<const PreparedMedia> MediaStore::keep(const Digest& key, std::shared_ptr<const PreparedMedia> media,
                                                      size_t bytes) {
  if (bytes > limit_bytes_) return media;
  const std::lock_guard lock(mutex_);
  if (const auto place = places_.find(key); place != places_.end()) return place->second->media;
  while (bytes_ + bytes > limit_bytes_) {
    bytes_ -= entries_.back().bytes;
    places_.erase(entries_.back().key);
    entries_.pop_back();
  }
  entries_.push_front({key, media, bytes});
  places_[key] = entries_.begin();
  bytes_ += bytes;
  return media;
}

}  // namespace weir

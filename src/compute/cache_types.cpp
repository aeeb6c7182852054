#include "compute/cache_types.h"

namespace weir {

std::optional<CacheType> find_cache_type(std::string_view name) {
  for (int index = 0; index < kCacheTypeCount; ++index)
    if (kCacheFormats[index].name == name) return static_cast<CacheType>(index);
  return std::nullopt;
}

std::string cache_type_names() {
  std::string names;
  for (const CacheFormat& format : kCacheFormats) names.append(names.empty() ? "" : ", ").append(format.name);
  return names;
}

}  // namespace weir

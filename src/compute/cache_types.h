// The types that keys and values are stored in. docs/cache-types.md describes their encodings.
#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace weir {

enum class CacheType { f16, q8_0, q4_0, turbo4, turbo3, turbo2 };

inline constexpr int kCacheTypeCount = 6;

struct CacheFormat {
  std::string_view name;
  int bits;           // of each value's code
  int longest_block;  // a block of values shares an f16 scale; 0 if there are no scales
};

inline constexpr CacheFormat kCacheFormats[kCacheTypeCount]{{"f16", 16, 0},     {"q8_0", 8, 32},    {"q4_0", 4, 32},
                                                            {"turbo4", 4, 128}, {"turbo3", 3, 128}, {"turbo2", 2, 128}};

constexpr const CacheFormat& cache_format(CacheType type) { return kCacheFormats[static_cast<int>(type)]; }

// The values that are rotated together before they are quantised: the largest power of two that divides the head.
constexpr int rotation_size(int head_size) { return head_size & -head_size; }

constexpr int block_size(CacheType type, int head_size) {
  return std::min(cache_format(type).longest_block, rotation_size(head_size));
}

// Of one head's key, or its value.
constexpr size_t encoded_bytes(CacheType type, int head_size) {
  const int block = block_size(type, head_size);
  return head_size * cache_format(type).bits / 8 + (block == 0 ? 0 : 2 * (head_size / block));
}

std::optional<CacheType> find_cache_type(std::string_view name);
// "f16, q8_0, ..."
std::string cache_type_names();

struct CacheTypes {
  CacheType keys = CacheType::f16;
  CacheType values = CacheType::f16;

  bool operator==(const CacheTypes&) const = default;
};

// The types of a model's layers.
struct CacheChoice {
  CacheTypes all;
  std::optional<CacheType> windowed;  // replaces both in layers with a sliding window

  CacheTypes for_window(int window) const { return window > 0 && windowed ? CacheTypes{*windowed, *windowed} : all; }
};

}  // namespace weir

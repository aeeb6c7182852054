// The fixed random signs of the rotation that precedes quantising a key or a value: one set for each of its two rounds.
#pragma once

#include <cstdint>

#include "compute/cache.h"

namespace weir {

struct ScramblingSigns {
  float values[2][kLargestHead];
};

// From Knuth's linear congruential generator.
inline constexpr ScramblingSigns kScramblingSigns = [] {
  ScramblingSigns signs{};
  uint64_t state = 1;
  for (auto& round : signs.values) {
    for (float& sign : round) {
      state = state * 6364136223846793005 + 1442695040888963407;
      sign = state >> 63 != 0 ? -1 : 1;
    }
  }
  return signs;
}();

}  // namespace weir

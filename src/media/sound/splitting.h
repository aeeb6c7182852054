#pragma once

#include <span>
#include <vector>

namespace weir {

// Pieces of at most `longest` samples that add up to the whole. Each ends at the quietest moment of its last sixth,
// which is most likely between two words. `longest` is at least ten seconds.
std::vector<std::span<const float>> split_sound(std::span<const float> samples, size_t longest);

}  // namespace weir

#include "media/sound/splitting.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "media/media.h"

namespace weir {

std::vector<std::span<const float>> split_sound(std::span<const float> samples, size_t longest) {
  constexpr size_t kStep = kSampleRate / 25;  // a token's length
  constexpr size_t kShortestRest = kSampleRate;
  std::vector<std::span<const float>> pieces;
  while (samples.size() > longest) {
    size_t best = 0;
    float least_energy = std::numeric_limits<float>::infinity();
    const size_t latest = std::min(longest, samples.size() - kShortestRest) / kStep * kStep;
    for (size_t end = latest; end >= longest - longest / 6; end -= kStep) {
      const std::span<const float> around = samples.subspan(end - 2 * kStep, 4 * kStep);
      const float energy = std::inner_product(around.begin(), around.end(), around.begin(), 0.0F);
      if (energy >= least_energy) continue;
      least_energy = energy;
      best = end;
    }
    pieces.push_back(samples.first(best));
    samples = samples.subspan(best);
  }
  pieces.push_back(samples);
  return pieces;
}

}  // namespace weir

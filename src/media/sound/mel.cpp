#include "media/sound/mel.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <kissfft/kissfft.hh>
#include <numbers>

#include "media/media.h"

namespace weir {
namespace {

constexpr int kHop = 160;
constexpr int kFrameSamples = 320;
constexpr int kTransformSize = 512;
constexpr int kBins = kTransformSize / 2 + 1;
constexpr double kMelFloor = 1e-3;

struct MelWeight {
  int band;
  int bin;
  double weight;
};

// Triangles on HTK's scale, each of height 1.
std::vector<MelWeight> mel_weights() {
  const auto corner = [](int index) {
    return 700 * (std::pow(1 + kSampleRate / 1400.0, index / (kMelBands + 1.0)) - 1);
  };
  std::vector<MelWeight> weights;
  for (int band = 0; band < kMelBands; ++band) {
    const double low = corner(band);
    const double middle = corner(band + 1);
    const double high = corner(band + 2);
    for (int bin = 0; bin < kBins; ++bin) {
      const double hertz = static_cast<double>(bin) * kSampleRate / kTransformSize;
      const double weight = std::min((hertz - low) / (middle - low), (high - hertz) / (high - middle));
      if (weight > 0) weights.push_back({band, bin, weight});
    }
  }
  return weights;
}

}  // namespace

int count_mel_frames(size_t samples) { return samples <= kHop ? 1 : static_cast<int>((samples - kHop - 1) / kHop) + 1; }

std::vector<float> log_mel_bands(std::span<const float> samples) {
  const std::vector<MelWeight> weights = mel_weights();
  const kissfft<double> transform(kTransformSize, false);
  std::vector<double> window(kFrameSamples);
  for (int i = 0; i < kFrameSamples; ++i) window[i] = 0.5 - 0.5 * std::cos(2 * std::numbers::pi * i / kFrameSamples);

  std::vector<float> features;
  std::vector<std::complex<double>> frame(kTransformSize);
  std::vector<std::complex<double>> spectrum(kTransformSize);
  for (int index = 0; index < count_mel_frames(samples.size()); ++index) {
    // The first frame starts half its length before the sound.
    for (int i = 0, sample = index * kHop - kFrameSamples / 2; i < kFrameSamples; ++i, ++sample)
      frame[i] = sample >= 0 && sample < std::ssize(samples) ? samples[sample] * window[i] : 0;
    transform.transform(frame.data(), spectrum.data());
    double bands[kMelBands]{};
    for (const auto& [band, bin, weight] : weights) bands[band] += weight * std::sqrt(std::norm(spectrum[bin]));
    for (const double band : bands) features.push_back(static_cast<float>(std::log(band + kMelFloor)));
  }
  return features;
}

}  // namespace weir

// The features that Gemma's audio tower takes: the logarithms of mel bands, every 10 ms.
#pragma once

#include <span>
#include <vector>

namespace weir {

inline constexpr int kMelBands = 128;

// At least 1: a shorter sound is filled up with silence.
int count_mel_frames(size_t samples);

// -> [frames, kMelBands]
std::vector<float> log_mel_bands(std::span<const float> samples);

}  // namespace weir

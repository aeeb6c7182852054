// The parts of the audio tower of Gemma's E-series. Every row depends on itself and on a few before it.
#pragma once

#include <span>

#include "models/towers/tower_binder.h"

namespace weir {

// Early files state a wrong one.
inline constexpr float kAudioEpsilon = 1e-6F;

// Two convolutions over mel frames, which leave a row for every four.
class Subsampler {
 public:
  Subsampler(TowerBinder& binder, int width);

  static int count_rows(int frames) { return (frames + 3) / 4; }
  // `mel` is [frames, kMelBands] -> [count, width], the rows from `first` on
  Tensor run(std::span<const float> mel, int first, int count) const;

 private:
  struct Convolution {
    Linear kernel;  // [outputs, 3 * 3 * inputs]
    TowerNorm norm;
  };

  static Convolution bind_convolution(TowerBinder& binder, const std::string& name, int inputs);
  Tensor convolve(const Convolution& convolution, const Tensor& windows) const;

  Backend& ops_;
  Convolution first_;
  Convolution second_;
  Linear projection_;
};

// Its functions change x, which is [rows, width], and are called in this order.
class ConformerBlock {
 public:
  ConformerBlock(TowerBinder& binder, const std::string& name, int width, int heads);

  void begin(const Tensor& x) const { feed_forward(first_, x); }
  void attend(const Tensor& x) const;
  void convolve(const Tensor& x) const;
  void end(Tensor& x) const;

 private:
  struct HalfFeedForward {
    Norm input_norm;
    Linear up, down;
    Norm output_norm;
  };

  static HalfFeedForward bind_feed_forward(TowerBinder& binder, const std::string& name, const char* suffix, int width);
  void feed_forward(const HalfFeedForward& weights, const Tensor& x) const;

  Backend& ops_;
  int heads_;
  HalfFeedForward first_;
  HalfFeedForward second_;
  Norm attention_norm_;
  Linear query_, key_, value_, distance_, output_;
  std::vector<float> query_factors_;  // for each value of a head
  Norm post_attention_norm_;
  Norm convolution_norm_;
  Linear gated_;
  Tensor taps_;  // [taps, width], the oldest row's first
  Norm filtered_norm_;
  Linear convolution_output_;
  Norm final_norm_;
};

}  // namespace weir

#include "models/gemma4/conformer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "base/thread_pool.h"
#include "media/sound/mel.h"
#include "models/towers/spelling.h"

namespace weir {
namespace {

constexpr int kKernelTaps = 3 * 3;
constexpr int kSeenRows = 12;  // a query's own, and those before it
constexpr float kScoreCap = 50;

std::vector<float> values_of(Backend& ops, const Tensor& x) {
  std::vector<float> values;
  append_values(ops, x, values);
  return values;
}

// [count, rows, columns] -> [count, columns, rows]
std::vector<float> transposed(const std::vector<float>& values, size_t rows, size_t columns) {
  std::vector<float> result(values.size());
  for (size_t index = 0; index < values.size(); ++index) {
    const size_t inner = index % (rows * columns);
    result[index - inner + inner % columns * rows + inner / columns] = values[index];
  }
  return result;
}

// Calls visit(time, band) for the inputs of each output of a convolution, which reach one beyond the edges.
template <typename Visit>
void for_each_window(int first, int end, int bands, const Visit& visit) {
  for (int time = first; time < end; ++time) {
    for (int band = 0; band < bands; ++band)
      for (int tap = 0; tap < kKernelTaps; ++tap) visit(2 * time - 1 + tap / 3, 2 * band - 1 + tap % 3);
  }
}

// -> [kSeenRows, width]
std::vector<float> distance_waves(int width) {
  const int half = width / 2;
  std::vector<float> waves(static_cast<size_t>(kSeenRows) * width);
  for (int distance = 0; distance < kSeenRows; ++distance) {
    for (int wave = 0; wave < half; ++wave) {
      const double angle = distance * std::pow(10000.0, -wave / std::max(1.0, half - 1.0));
      waves[distance * width + wave] = static_cast<float>(std::sin(angle));
      waves[distance * width + half + wave] = static_cast<float>(std::cos(angle));
    }
  }
  return waves;
}

}  // namespace

Subsampler::Subsampler(TowerBinder& binder, int width)
    : ops_(binder.ops()),
      first_(bind_convolution(binder, "a.conv1d.0", 1)),
      second_(bind_convolution(binder, "a.conv1d.1", first_.kernel.rows())),
      projection_(binder.linear("a.input_projection", width, kMelBands / 4 * second_.kernel.rows())) {}

Subsampler::Convolution Subsampler::bind_convolution(TowerBinder& binder, const std::string& name, int inputs) {
  const int outputs = static_cast<int>(std::min<int64_t>(binder.values_in(name + ".norm.weight"), kMostHeads));
  const std::vector<float> stored = binder.values(name + ".weight", int64_t{outputs} * inputs * kKernelTaps);
  Convolution convolution;
  convolution.kernel =
      binder.linear_of(WeightData::from_floats(transposed(stored, inputs, kKernelTaps), outputs, kKernelTaps * inputs));
  convolution.norm = binder.layer_norm(name + ".norm", outputs, kAudioEpsilon);
  return convolution;
}

Tensor Subsampler::convolve(const Convolution& convolution, const Tensor& windows) const {
  return ops_.clamp(convolution.norm.run(ops_, convolution.kernel.run(windows)), 0, std::numeric_limits<float>::max());
}

Tensor Subsampler::run(std::span<const float> mel, int first, int count) const {
  constexpr int kHalfBands = kMelBands / 2;
  const int frames = static_cast<int>(mel.size() / kMelBands);
  const int first_half = std::max(0, 2 * first - 1);
  const int end_half = std::min((frames + 1) / 2, 2 * (first + count));
  std::vector<float> windows;
  for_each_window(first_half, end_half, kHalfBands, [&](int time, int band) {
    windows.push_back(time < 0 || time >= frames || band < 0 ? 0 : mel[time * kMelBands + band]);
  });
  const int channels = first_.kernel.rows();
  const std::array parts{convolve(first_, ops_.write(windows, kKernelTaps)),
                         ops_.write(std::vector<float>(channels), channels)};

  std::vector<int> sources;
  for_each_window(first, first + count, kHalfBands / 2, [&](int time, int band) {
    sources.push_back(time < 0 || time >= end_half || band < 0 ? parts[0].rows
                                                               : (time - first_half) * kHalfBands + band);
  });
  const Tensor x =
      convolve(second_, ops_.select_rows(ops_.join_rows(parts), sources).with_columns(kKernelTaps * channels));
  return projection_.run(x.with_columns(kHalfBands / 2 * x.columns));
}

ConformerBlock::ConformerBlock(TowerBinder& binder, const std::string& name, int width, int heads)
    : ops_(binder.ops()),
      heads_(heads),
      first_(bind_feed_forward(binder, name, "", width)),
      second_(bind_feed_forward(binder, name, "_1", width)),
      attention_norm_(binder.rms_norm(name + "attn_pre_norm", width, kAudioEpsilon)),
      query_(binder.linear(name + "attn_q", width, width)),
      key_(binder.linear(name + "attn_k", width, width)),
      value_(binder.linear(name + "attn_v", width, width)),
      distance_(binder.linear(name + "attn_k_rel", width, width)),
      output_(binder.linear(name + "attn_out", width, width)),
      query_factors_(binder.values(name + "per_dim_scale.weight", width / heads)),
      post_attention_norm_(binder.rms_norm(name + "attn_post_norm", width, kAudioEpsilon)),
      convolution_norm_(binder.rms_norm(name + "conv_norm", width, kAudioEpsilon)),
      gated_(binder.linear(name + "conv_pw1", 2 * width, width)),
      filtered_norm_(binder.rms_norm(name + "norm_conv", width, kAudioEpsilon)),
      convolution_output_(binder.linear(name + "conv_pw2", width, width)),
      final_norm_(binder.rms_norm(name + "ln2", width, kAudioEpsilon)) {
  const int64_t taps = std::clamp<int64_t>(binder.values_in(name + "conv_dw.weight") / width, 1, kSeenRows);
  taps_ = ops_.write(transposed(binder.values(name + "conv_dw.weight", width * taps), width, taps), width);
  for (float& factor : query_factors_) {
    if (binder.metadata().get(kSnapshotLayout, false)) factor = std::log1p(std::exp(factor));
    factor /= std::sqrt(static_cast<float>(query_factors_.size())) * std::numbers::ln2_v<float>;
  }
}

ConformerBlock::HalfFeedForward ConformerBlock::bind_feed_forward(TowerBinder& binder, const std::string& name,
                                                                  const char* suffix, int width) {
  const int hidden = binder.rows_of(name + "ffn_up" + suffix + ".weight");
  HalfFeedForward weights;
  weights.input_norm = binder.rms_norm(name + "ffn_norm" + suffix, width, kAudioEpsilon);
  weights.up = binder.linear(name + "ffn_up" + suffix, hidden, width);
  weights.down = binder.linear(name + "ffn_down" + suffix, width, hidden);
  weights.output_norm = binder.rms_norm(name + "ffn_post_norm" + suffix, width, kAudioEpsilon);
  binder.ops().scale(weights.output_norm.weight, 0.5);
  return weights;
}

void ConformerBlock::feed_forward(const HalfFeedForward& weights, const Tensor& x) const {
  const Tensor hidden = weights.up.run(ops_.norm(x, weights.input_norm));
  ops_.activate(hidden, Activation::silu);
  ops_.add_normed(x, weights.down.run(hidden), weights.output_norm);
}

// The scores are a thousandth of a block's work, and have a form that no back end knows. So the host computes them.
void ConformerBlock::attend(const Tensor& x) const {
  const Tensor input = ops_.norm(x, attention_norm_);
  const std::vector<float> queries = values_of(ops_, query_.run(input));
  const std::vector<float> keys = values_of(ops_, key_.run(input));
  const std::vector<float> values = values_of(ops_, value_.run(input));
  const std::vector<float> distances = values_of(ops_, distance_.run(ops_.write(distance_waves(x.columns), x.columns)));
  const auto key_factor = static_cast<float>(std::log2(1 + std::numbers::e));
  const size_t width = x.columns;
  const size_t size = query_factors_.size();

  std::vector<float> attended(queries.size());
  ops_.threads().run(x.rows * heads_, [&](int task, int /*thread*/) {
    const size_t own = task * size;
    const size_t seen = std::min(kSeenRows, task / heads_ + 1);
    std::array<float, kSeenRows> weights{};
    float total = 0;
    for (size_t back = 0; back < seen; ++back) {
      const float* const key = &keys[own - back * width];
      const float* const distance = &distances[back * width + own % width];
      float score = 0;
      for (size_t i = 0; i < size; ++i)
        score += queries[own + i] * query_factors_[i] * (key[i] * key_factor + distance[i]);
      // The cap keeps this far from overflowing.
      weights[back] = std::exp(kScoreCap * std::tanh(score / kScoreCap));
      total += weights[back];
    }
    for (size_t back = 0; back < seen; ++back)
      for (size_t i = 0; i < size; ++i) attended[own + i] += weights[back] / total * values[own - back * width + i];
  });
  ops_.add_normed(x, output_.run(ops_.write(attended, x.columns)), post_attention_norm_);
}

void ConformerBlock::convolve(const Tensor& x) const {
  const Tensor both = gated_.run(ops_.norm(x, convolution_norm_));
  const Tensor gated = both.slice_columns(0, x.columns);
  ops_.gate(gated, both.slice_columns(x.columns, x.columns), Activation::sigmoid);

  Tensor filtered;
  for (int back = 0; back < std::min(taps_.rows, x.rows); ++back) {
    const Tensor earlier = gated.slice_rows(0, x.rows - back);
    const Tensor term = ops_.join_rows({&earlier, 1});
    ops_.gate(term, taps_.slice_rows(taps_.rows - 1 - back, 1).repeated(term.rows), Activation::identity);
    if (back == 0) {
      filtered = term;
    } else {
      ops_.add(filtered.slice_rows(back, term.rows), term);
    }
  }
  const Tensor normed = ops_.norm(filtered, filtered_norm_);
  ops_.activate(normed, Activation::silu);
  ops_.add(x, convolution_output_.run(normed));
}

void ConformerBlock::end(Tensor& x) const {
  feed_forward(second_, x);
  x = ops_.norm(x, final_norm_);
}

}  // namespace weir

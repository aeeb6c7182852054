// Gemma 4's two ways to hear: the E-series' tower over mel bands, and the 12B's projection of plain samples.
#include <algorithm>

#include "base/arithmetic.h"
#include "media/sound/mel.h"
#include "models/gemma4/conformer.h"
#include "models/gemma4/gemma4.h"

namespace weir {
namespace {

class GemmaEars : public AudioTower {
 public:
  MediaLayout layout(const std::vector<size_t>& pieces) const final {
    MediaLayout whole{.after = "<audio|>"};
    for (const size_t samples : pieces)
      whole.pieces.push_back({whole.pieces.empty() ? "<|audio>" : "<audio|><|audio>", count_rows(samples)});
    return whole;
  }

 protected:
  GemmaEars(TowerBinder& binder, int features)
      : ops(binder.ops()), projection_(binder.projection("mm.a.input_projection", features)) {
    marker = mention = "<|audio|>";
  }

  virtual int count_rows(size_t samples) const = 0;

  void project(const Tensor& x, std::vector<float>& values) const {
    append_values(ops, projection_.run(ops.norm(x, {Tensor(), kAudioEpsilon})), values);
  }

  Backend& ops;

 private:
  Linear projection_;
};

class GemmaAudioTower final : public GemmaEars {
 public:
  GemmaAudioTower(TowerBinder& binder, int width, int features)
      : GemmaEars(binder, features),
        subsampler_(binder, width),
        output_(binder.linear("a.pre_encode.out", features, width)) {
    const Settings& settings = binder.settings();
    const int heads = settings.integer("audio.attention.head_count", {1, kMostHeads});
    settings.expect_divisor("audio.attention.head_count", heads, width);
    const int count = settings.integer("audio.block_count", {1, kMostLayers});
    for (int index = 0; index < count; ++index)
      blocks_.emplace_back(binder, fmt::format("a.blk.{}.", index), width, heads);
  }

  EncodingSteps encode(const MediaInput& input, std::vector<float>& values) const override {
    constexpr int kSliceRows = 64;
    struct Work {
      std::vector<float> mel;
      std::vector<Tensor> slices;
      Tensor x;
    };
    const auto work = std::make_shared<Work>();
    EncodingSteps steps{[work, &input] { work->mel = log_mel_bands(input.samples); }};
    for (int first = 0, rows = count_rows(input.samples.size()); first < rows; first += kSliceRows) {
      steps.emplace_back([this, work, first, count = std::min(kSliceRows, rows - first)] {
        work->slices.push_back(subsampler_.run(work->mel, first, count));
      });
    }
    steps.emplace_back([this, work] { work->x = ops.join_rows(work->slices); });
    for (const ConformerBlock& block : blocks_) {
      steps.emplace_back([work, &block] { block.begin(work->x); });
      steps.emplace_back([work, &block] { block.attend(work->x); });
      steps.emplace_back([work, &block] { block.convolve(work->x); });
      steps.emplace_back([work, &block] { block.end(work->x); });
    }
    steps.emplace_back([this, work, &values] { project(output_.run(work->x), values); });
    return steps;
  }

 private:
  int count_rows(size_t samples) const override { return Subsampler::count_rows(count_mel_frames(samples)); }

  Subsampler subsampler_;
  std::deque<ConformerBlock> blocks_;
  Linear output_;
};

class GemmaSampleEmbedder final : public GemmaEars {
 public:
  explicit GemmaSampleEmbedder(TowerBinder& binder) : GemmaEars(binder, kRowSamples) {}

  EncodingSteps encode(const MediaInput& input, std::vector<float>& values) const override {
    return {[this, &input, &values] {
      std::vector<float> samples = input.samples;
      samples.resize(round_up<size_t>(samples.size(), kRowSamples));
      project(ops.write(samples, kRowSamples), values);
    }};
  }

 private:
  static constexpr int kRowSamples = 640;

  int count_rows(size_t samples) const override { return divide_up(static_cast<int>(samples), kRowSamples); }
};

}  // namespace

std::unique_ptr<AudioTower> bind_gemma4_audio(TowerBinder& binder) {
  const std::string type = binder.projector_type(MediaKind::audio);
  if (type == "gemma4a") {
    return std::make_unique<GemmaAudioTower>(binder, binder.settings().integer("audio.embedding_length"),
                                             binder.rows_of("a.pre_encode.out.weight"));
  }
  if (type == "gemma4ua") return std::make_unique<GemmaSampleEmbedder>(binder);
  if (!type.empty()) binder.refuse_type(MediaKind::audio);
  return nullptr;
}

}  // namespace weir

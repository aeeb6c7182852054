// Gemma 4's two ways to see: a tower whose patches are pooled, and the 12B's projection of whole cells.
#include <algorithm>
#include <cmath>

#include "models/gemma4/gemma4.h"
#include "models/towers/patch_tower.h"
#include "models/towers/spelling.h"

namespace weir {
namespace {

constexpr const char* kPositionTable = "v.position_embd.weight";

PatchShape gemma_patch_shape(const TowerBinder& binder, bool takes_cells) {
  const Settings& settings = binder.settings();
  const int side = settings.integer_or("vision.patch_size", 16, {1, kLargestPatch});
  const int group = settings.integer_or("vision.projector.scale_factor", 3, {1, kLargestPatchGroup});
  const PixelOrder order = binder.metadata().get(kSnapshotLayout, false) ? PixelOrder::interleaved : PixelOrder::planar;
  if (takes_cells) return {side * group, 1, order};
  return {side, group, order, {0.5, 0.5, 0.5}, {0.5, 0.5, 0.5}};
}

class GemmaEyes : public PatchTower {
 public:
  ImageSize fit(ImageSize size, ImageBudget budget) const final {
    return fill_budget(size, shape.cell(), budget.most, positions_ / shape.group);
  }

  MediaLayout layout(ImageSize fitted) const final {
    return {{{.before = "<|image>", .rows = count_tokens(fitted), .sees_itself = sees_itself}}, "<image|>"};
  }

 protected:
  GemmaEyes(TowerBinder& binder, bool takes_cells)
      : PatchTower(binder, gemma_patch_shape(binder, takes_cells), {true, PatchRotation::halves, 100}),
        positions_(static_cast<int>(
            std::clamp<int64_t>(binder.values_in(kPositionTable) / 2 / blocks.width(), shape.group, kLargestWidth))),
        alternates_axes_(takes_cells && binder.metadata().get(kSnapshotLayout, false)),
        table_(binder.table(kPositionTable, 2 * positions_, blocks.width())),
        projection_(binder.projection("mm.input_projection", blocks.width())) {
    const Settings& settings = binder.settings();
    marker = mention = "<|image|>";
    const int usual = stated_tokens(settings, "vision.image_max_pixels",
                                    settings.integer_or("vision.max_soft_tokens", 280, {1, kMostImageTokens}));
    budgets = {.usual = ImageBudget{1, usual}, .low = std::min(70, usual), .high = std::max(1120, usual)};
    sees_itself = binder.metadata().get(kBidirectionalImages, binder.model().find(kLayerEmbeddings) == nullptr);
  }

  void add_positions(const Tensor& x, const Patches& patches) const {
    for (int axis = 0; axis < 2; ++axis) {
      std::vector<int32_t> rows = axis == 0 ? patches.columns : patches.rows;
      for (int32_t& row : rows) row = alternates_axes_ ? 2 * row + axis : axis * positions_ + row;
      ops.add(x, ops.embed(*table_, rows, 1));
    }
  }

  Tensor project(const Tensor& x) const { return projection_.run(ops.norm(x, {Tensor(), blocks.epsilon()})); }

 private:
  int positions_;  // on each axis
  bool alternates_axes_;
  std::unique_ptr<Table> table_;
  Linear projection_;
};

class GemmaVisionTower final : public GemmaEyes {
 public:
  explicit GemmaVisionTower(TowerBinder& binder)
      : GemmaEyes(binder, false), patch_(binder.kernel("v.patch_embd.weight", blocks.width(), shape.values())) {
    binder.skip("v.clamp_data");  // Ollama's second copy of the limits
    if (!binder.has("v.std_bias")) return;
    shift_ = binder.vector("v.std_bias", blocks.width());
    ops.scale(shift_, -1);
    factors_ = binder.vector("v.std_scale", blocks.width());
  }

 private:
  Tensor embed(const Tensor& pixels, const Patches& patches) const override {
    Tensor x = patch_.run(pixels);
    add_positions(x, patches);
    return x;
  }

  Tensor merge(const Tensor& x) const override {
    const int width = blocks.width();
    const Tensor tokens = x.with_columns(shape.per_token() * width);
    const Tensor pooled = tokens.slice_columns(0, width);
    for (int patch = 1; patch < shape.per_token(); ++patch) ops.add(pooled, tokens.slice_columns(patch * width, width));
    ops.scale(pooled, std::sqrt(static_cast<float>(width)) / static_cast<float>(shape.per_token()));
    if (shift_) {
      ops.add(pooled, shift_.repeated(pooled.rows));
      ops.gate(pooled, factors_.repeated(pooled.rows), Activation::identity);
    }
    return project(pooled);
  }

  Linear patch_;
  Tensor shift_;  // these two only in the 26B and the 31B
  Tensor factors_;
};

class GemmaCellEmbedder final : public GemmaEyes {
 public:
  explicit GemmaCellEmbedder(TowerBinder& binder)
      : GemmaEyes(binder, true),
        pixel_norm_(binder.layer_norm("v.patch_norm.1", shape.values(), kEpsilon)),
        patch_(binder.linear("v.patch_embd", blocks.width(), shape.values())),
        patch_norm_(binder.layer_norm("v.patch_norm.2", blocks.width(), kEpsilon)),
        position_norm_(binder.layer_norm("v.patch_norm.3", blocks.width(), kEpsilon)) {}

 private:
  static constexpr float kEpsilon = 1e-5F;

  Tensor embed(const Tensor& pixels, const Patches& patches) const override {
    const Tensor x = patch_norm_.run(ops, patch_.run(pixel_norm_.run(ops, pixels)));
    add_positions(x, patches);
    return position_norm_.run(ops, x);
  }

  Tensor merge(const Tensor& x) const override { return project(x); }

  TowerNorm pixel_norm_;
  Linear patch_;
  TowerNorm patch_norm_;
  TowerNorm position_norm_;
};

}  // namespace

std::unique_ptr<VisionTower> bind_gemma4_vision(TowerBinder& binder) {
  const std::string type = binder.projector_type(MediaKind::image);
  if (type == "gemma4v") return std::make_unique<GemmaVisionTower>(binder);
  if (type == "gemma4uv") return std::make_unique<GemmaCellEmbedder>(binder);
  if (!type.empty()) binder.refuse_type(MediaKind::image);
  return nullptr;
}

}  // namespace weir

// Qwen's vision tower. A picture keeps about its own size, and its tokens keep their places in a grid.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>

#include "models/qwen/qwen35.h"
#include "models/towers/patch_tower.h"

namespace weir {
namespace {

// The kernel has two moments, for video. The converter gives each a tensor.
constexpr const char* kSecondMoment = "v.patch_embd.weight.1";

class QwenVisionTower final : public PatchTower {
 public:
  explicit QwenVisionTower(TowerBinder& binder)
      : PatchTower(binder,
                   read_patch_shape(binder, "vision.spatial_merge_size", 2,
                                    binder.has(kSecondMoment) ? PixelOrder::planar : PixelOrder::planar_twice),
                   {false, PatchRotation::sections, 10000}),
        table_side_(static_cast<int>(std::sqrt(binder.rows_of("v.position_embd.weight")))),
        table_(binder.table("v.position_embd.weight", table_side_ * table_side_, blocks.width())),
        bias_(binder.vector("v.patch_embd.bias", blocks.width())),
        merger_norm_(binder.layer_norm("v.post_ln", blocks.width(), blocks.epsilon())),
        merger_(binder.linear("mm.0", merged_width(), merged_width())),
        projection_(binder.projection("mm.2", merged_width())) {
    moments_.push_back(binder.kernel("v.patch_embd.weight", blocks.width(), shape.values()));
    if (binder.has(kSecondMoment)) moments_.push_back(binder.kernel(kSecondMoment, blocks.width(), shape.values()));
    marker = "<|image_pad|>";
    mention = "<|vision_start|><|image_pad|><|vision_end|>";
    const int most = stated_tokens(binder.settings(), "vision.image_max_pixels", 16384);
    const int least = std::min(most, stated_tokens(binder.settings(), "vision.image_min_pixels", 64));
    budgets = {.usual = ImageBudget{least, most}, .low = std::min(256, most), .high = most};
  }

  ImageSize fit(ImageSize size, ImageBudget budget) const override {
    return round_to_cells(size, shape.cell(), budget);
  }

  MediaLayout layout(ImageSize fitted) const override {
    return {{{.rows = count_tokens(fitted), .columns = fitted.width / shape.cell()}}};
  }

 private:
  int merged_width() const { return shape.per_token() * blocks.width(); }

  // The table's line on one side of a patch, and its share. The corners of the two grids are aligned.
  std::pair<int, float> neighbour(int index, int count, bool is_after) const {
    const double place = count > 1 ? static_cast<double>(index) * (table_side_ - 1) / (count - 1) : 0;
    const int before = static_cast<int>(place);
    const auto share = static_cast<float>(place - before);
    return is_after ? std::pair(std::min(before + 1, table_side_ - 1), share) : std::pair(before, 1 - share);
  }

  Tensor embed(const Tensor& pixels, const Patches& patches) const override {
    Tensor x = moments_.front().run(pixels);
    if (moments_.size() > 1) ops.add(x, moments_.back().run(pixels));
    ops.add(x, bias_.repeated(x.rows));
    std::vector<int32_t> entries(x.rows);
    std::vector<float> shares(x.rows);
    for (int corner = 0; corner < 4; ++corner) {
      for (int patch = 0; patch < x.rows; ++patch) {
        const auto [row, row_share] = neighbour(patches.rows[patch], patches.grid.height, corner >= 2);
        const auto [column, column_share] = neighbour(patches.columns[patch], patches.grid.width, corner % 2 == 1);
        entries[patch] = row * table_side_ + column;
        shares[patch] = row_share * column_share;
      }
      const Tensor positions = ops.embed(*table_, entries, 1);
      ops.gate(positions, ops.write(shares, 1), Activation::identity);
      ops.add(x, positions);
    }
    return x;
  }

  Tensor merge(const Tensor& x) const override {
    // This GELU alone is the exact one, which is not worth a kernel.
    std::vector<float> hidden;
    append_values(ops, merger_.run(merger_norm_.run(ops, x).with_columns(merged_width())), hidden);
    for (float& value : hidden) value *= (1 + std::erf(value / std::numbers::sqrt2_v<float>)) / 2;
    return projection_.run(ops.write(hidden, merged_width()));
  }

  int table_side_;
  std::unique_ptr<Table> table_;
  std::vector<Linear> moments_;
  Tensor bias_;
  TowerNorm merger_norm_;
  Linear merger_;
  Linear projection_;
};

// Pass gives the rotary pairs to time, row and column in turn, which is what all published sections amount to.
void check_sections(const Metadata& metadata, const std::string& key) {
  const std::vector<int> sections = metadata.list<int>(key);
  if (sections.empty()) return;
  const int64_t pairs = std::accumulate(sections.begin(), sections.end(), int64_t{0});
  if (sections.size() < 3 || sections[1] < (pairs + 1) / 3 || sections[2] < pairs / 3)
    throw LoadError("{}: {} does not share the pairs evenly, which images need here", metadata.source(), key);
}

}  // namespace

void bind_qwen35_towers(TowerBinder& binder, Towers& towers) {
  if (binder.projector_type(MediaKind::image) != "qwen3vl_merger") binder.refuse_type(MediaKind::image);
  check_sections(binder.metadata(), "clip.rope.dimension_sections");
  check_sections(binder.model().metadata, binder.model().architecture() + ".rope.dimension_sections");
  towers.vision = std::make_unique<QwenVisionTower>(binder);
}

}  // namespace weir

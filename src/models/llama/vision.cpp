// SmolVLM's vision tower. It reads a picture as square tiles, each on its own, and last the whole as one more.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "models/llama/llama.h"
#include "models/towers/patch_tower.h"
#include "models/towers/spelling.h"

namespace weir {
namespace {

// The vocabulary has tokens for this many rows and columns.
constexpr int kMostTilesASide = 6;

class SmolVisionTower final : public PatchTower {
 public:
  explicit SmolVisionTower(TowerBinder& binder)
      : PatchTower(binder, read_patch_shape(binder, "vision.projector.scale_factor", 2, PixelOrder::planar), {}),
        tile_(binder.settings().integer("vision.image_size", {1, 4096})),
        patch_(binder.kernel("v.patch_embd.weight", blocks.width(), shape.values())),
        bias_(binder.vector("v.patch_embd.bias", blocks.width())),
        table_(binder.table("v.position_embd.weight", tile_ / shape.side * (tile_ / shape.side), blocks.width())),
        final_norm_(binder.layer_norm("v.post_ln", blocks.width(), blocks.epsilon())),
        projection_(binder.projection("mm.model.fc", shape.per_token() * blocks.width())) {
    binder.settings().expect_divisor("vision.patch_size", shape.cell(), tile_);
    marker = mention = "<image>";
    const int edge = binder.settings().integer_or("vision.preproc_image_size", 4 * tile_);
    const int side = std::clamp(edge / tile_, 1, kMostTilesASide);
    const int most = tile_tokens() * (side == 1 ? 1 : side * side + 1);
    budgets = {.usual = ImageBudget{1, most}, .low = tile_tokens(), .high = most};
  }

  ImageSize fit(ImageSize size, ImageBudget budget) const override {
    const int side = static_cast<int>(std::sqrt(std::max(1, budget.most / tile_tokens() - 1)));
    return scale_to_edge(size, tile_ * std::min(side, kMostTilesASide));
  }

  MediaLayout layout(ImageSize fitted) const override {
    const std::string fence = "<fake_token_around_image>";
    const ImageSize whole = round_to_tiles(fitted, tile_);
    MediaLayout tiles{.after = fence};
    std::string breaks;
    if (whole != ImageSize{tile_, tile_}) {
      for (int row = 1; row <= whole.height / tile_; ++row, breaks = "\n") {
        for (int column = 1; column <= whole.width / tile_; ++column, breaks.clear())
          tiles.pieces.push_back({fmt::format("{}{}<row_{}_col_{}>", breaks, fence, row, column), tile_tokens()});
      }
      breaks += "\n";
    }
    tiles.pieces.push_back({breaks + fence + "<global-img>", tile_tokens()});
    return tiles;
  }

  std::vector<Image> prepare(const ImageFile& file, ImageSize fitted) const override {
    return cut_tiles(file.decode(fitted, Filter::lanczos), tile_);
  }

  size_t working_bytes(int /*tokens*/) const override { return PatchTower::working_bytes(tile_tokens()); }

 private:
  int tile_tokens() const { return count_tokens({tile_, tile_}); }

  Tensor embed(const Tensor& pixels, const Patches& patches) const override {
    std::vector<int32_t> entries = patches.columns;
    for (int patch = 0; patch < patches.count(); ++patch) entries[patch] += patches.rows[patch] * patches.grid.width;
    Tensor x = patch_.run(pixels);
    ops.add(x, bias_.repeated(x.rows));
    ops.add(x, ops.embed(*table_, entries, 1));
    return x;
  }

  Tensor merge(const Tensor& x) const override {
    return projection_.run(final_norm_.run(ops, x).with_columns(shape.per_token() * x.columns));
  }

  int tile_;  // its side, in pixels
  Linear patch_;
  Tensor bias_;
  std::unique_ptr<Table> table_;
  TowerNorm final_norm_;
  Linear projection_;
};

}  // namespace

Checkpoint spell_smolvlm_towers(const Checkpoint& stored) {
  TowerSpelling spelling(stored);
  if (!spelling.has_tensors("connector."))
    throw LoadError("{}: of Llama's towers, only SmolVLM's is supported", stored.source());
  const Metadata& config = stored.metadata;
  spelling.set("vision.projector_type", "idefics3");
  spelling.require("vision_config.hidden_act", "gelu_pytorch_tanh");
  spelling.set("vision.embedding_length", config.get<int64_t>("vision_config.hidden_size", 1152));
  spelling.set("vision.block_count", config.get<int64_t>("vision_config.num_hidden_layers", 12));
  spelling.set("vision.attention.head_count", config.get<int64_t>("vision_config.num_attention_heads", 16));
  spelling.set("vision.image_size", config.get<int64_t>("vision_config.image_size", 224));
  spelling.set("vision.patch_size", config.get<int64_t>("vision_config.patch_size", 32));
  spelling.copy({{"scale_factor", "vision.projector.scale_factor"},
                 {"vision_config.layer_norm_eps", "vision.attention.layer_norm_epsilon"},
                 {"image_processor.image_mean", "vision.image_mean"},
                 {"image_processor.image_std", "vision.image_std"},
                 {"image_processor.size.longest_edge", "vision.preproc_image_size"}});
  if (!config.get("image_processor.do_image_splitting", true)) spelling.set("vision.preproc_image_size", int64_t{1});
  spelling.rename("connector.", {{"connector.modality_projection.proj", "mm.model.fc"}});
  spelling.rename("vision_model.", {{"vision_model.", "v."},
                                    {"embeddings.patch_embedding", "patch_embd"},
                                    {"embeddings.position_embedding", "position_embd"},
                                    {"post_layernorm", "post_ln"},
                                    {"encoder.layers", "blk"},
                                    {"layer_norm", "ln"},
                                    {"self_attn.", "attn_"},
                                    {"_proj.", "."},
                                    {"mlp.fc1", "ffn_up"},
                                    {"mlp.fc2", "ffn_down"}});
  return std::move(spelling).finish();
}

void bind_smolvlm_towers(TowerBinder& binder, Towers& towers) {
  if (binder.projector_type(MediaKind::image) != "idefics3") binder.refuse_type(MediaKind::image);
  towers.vision = std::make_unique<SmolVisionTower>(binder);
}

}  // namespace weir

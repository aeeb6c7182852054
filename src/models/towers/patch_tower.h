// What all vision towers do: embed the patches, pass them through the blocks, and merge each token's.
#pragma once

#include "models/towers/vision_blocks.h"

namespace weir {

inline constexpr int kLargestPatch = 64;
inline constexpr int kLargestPatchGroup = 8;

class PatchTower : public VisionTower {
 public:
  EncodingSteps encode(const MediaInput& input, std::vector<float>& values) const final;
  size_t working_bytes(int tokens) const override;

 protected:
  PatchTower(TowerBinder& binder, const PatchShape& patch_shape, const VisionStyle& style)
      : ops(binder.ops()), shape(patch_shape), blocks(binder, style) {}

  // [patches, shape.values()] -> [patches, blocks.width()]
  virtual Tensor embed(const Tensor& pixels, const Patches& patches) const = 0;
  // [patches, blocks.width()] -> [tokens, the model's width]
  virtual Tensor merge(const Tensor& x) const = 0;

  int count_tokens(ImageSize fitted) const { return static_cast<int>(fitted.pixels() / shape.cell() / shape.cell()); }
  // From a key that counts pixels.
  int stated_tokens(const Settings& settings, std::string_view key, int fallback) const;

  Backend& ops;
  const PatchShape shape;
  const VisionBlocks blocks;
};

// With the mean and the deviation that the file states, or else those that give [-1, 1].
PatchShape read_patch_shape(const TowerBinder& binder, std::string_view group_key, int usual_group, PixelOrder order);

}  // namespace weir

// The transformer of every vision tower, in the variations that the families use. Each patch sees all of its picture.
// A block takes two rounds over the slices: one stores their keys and values, and the other does the rest.
#pragma once

#include <optional>
#include <vector>

#include "models/towers/patches.h"
#include "models/towers/tower_binder.h"

namespace weir {

enum class PatchRotation {
  none,
  halves,   // a head's first half turns by the column and its second by the row, each like a head of its own
  sections  // a head's first pairs turn by the row, and the others by the column
};

struct VisionStyle {
  bool is_gemmas = false;  // RMS norms before and after, norms on heads, a gate, and no scale; or else LayerNorms
  PatchRotation rotation = PatchRotation::none;
  float rotation_base = 0;
};

class VisionBlocks {
 public:
  struct Slice {
    Patches patches;
    Tensor x;  // [patches, width]
    Tensor rotation;
  };

  // The keys and values of one picture, in one block at a time.
  struct Memory {
    int patches = 0;
    std::vector<std::shared_ptr<Buffer>> owners;
    std::vector<Buffer*> pages;
  };

  // There may be none.
  VisionBlocks(TowerBinder& binder, const VisionStyle& style);

  int count() const { return static_cast<int>(blocks_.size()); }
  int width() const { return width_; }
  float epsilon() const { return epsilon_; }
  size_t bytes_per_patch() const;
  size_t bytes_per_slice_patch() const;

  // Call it for each slice in turn, before any block.
  void add(Slice& slice, Memory& memory) const;
  void store(int index, const Slice& slice, const Memory& memory) const;
  void run(int index, const Slice& slice, const Memory& memory) const;

 private:
  struct Block {
    TowerNorm attention_norm;
    Linear query, key, value, output;
    TowerNorm feed_forward_norm;
    Linear up, down;
    // Gemma's.
    std::optional<Linear> gate;
    std::optional<Norm> query_norm, key_norm, value_norm, post_attention_norm, post_feed_forward_norm;
    float output_scale = 1;
  };

  Block bind_block(TowerBinder& binder, const std::string& name) const;
  Tensor make_rotation(const Patches& patches) const;
  Tensor normed_heads(const Tensor& x, const std::optional<Norm>& norm) const;
  Tensor rotated(Tensor x, const Slice& slice) const;
  Tensor padded(const Tensor& x) const;
  Tensor unpadded(const Tensor& x) const;
  void add_result(const Tensor& x, const Tensor& result, const std::optional<Norm>& norm) const;

  Backend& ops_;
  VisionStyle style_;
  int width_;
  float epsilon_;
  int head_size_ = 0;
  CacheLayout layout_;  // its heads are filled up with zeros
  Tensor zeros_;
  std::vector<Block> blocks_;
};

}  // namespace weir

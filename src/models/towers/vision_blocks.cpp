#include "models/towers/vision_blocks.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/arithmetic.h"

namespace weir {
namespace {

std::vector<RowPlace> places_of(const Patches& slice, int patches) {
  std::vector<RowPlace> places;
  places.reserve(slice.count());
  for (int slot = slice.first; slot < slice.first + slice.count(); ++slot)
    places.push_back({0, slot, slot, patches - 1});
  return places;
}

}  // namespace

VisionBlocks::VisionBlocks(TowerBinder& binder, const VisionStyle& style)
    : ops_(binder.ops()),
      style_(style),
      width_(binder.settings().integer("vision.embedding_length")),
      epsilon_(binder.settings().positive("vision.attention.layer_norm_epsilon", 1e-6F)) {
  const Settings& settings = binder.settings();
  const int count = settings.integer("vision.block_count", {0, kMostLayers});
  if (count == 0) return;
  const char* const heads_key = "vision.attention.head_count";
  const int heads = settings.integer(heads_key, {1, kMostHeads});
  settings.expect_divisor(heads_key, heads, width_);
  head_size_ = width_ / heads;
  if (head_size_ % 4 != 0) settings.refuse(heads_key, fmt::format("makes heads of {} values", head_size_));
  layout_ = {heads, settings.head_size(heads_key, round_up(head_size_, kHeadMultiple))};
  binder.uses_cache(layout_);
  zeros_ = ops_.write(std::vector<float>(kHeadMultiple), kHeadMultiple);
  for (int index = 0; index < count; ++index) blocks_.push_back(bind_block(binder, fmt::format("v.blk.{}.", index)));
}

VisionBlocks::Block VisionBlocks::bind_block(TowerBinder& binder, const std::string& name) const {
  const auto input_norm = [&](const char* part) {
    if (!style_.is_gemmas) return binder.layer_norm(name + part, width_, epsilon_);
    return TowerNorm{binder.rms_norm(name + part, width_, epsilon_)};
  };
  const auto attention_input = [&](const char* part, int index) {
    return binder.has(name + "attn_qkv.weight") ? binder.linear_part(name + "attn_qkv", width_, width_, index, 3)
                                                : binder.linear(name + part, width_, width_);
  };
  // The first mmproj files have these two names the wrong way round.
  std::string up = name + "ffn_up";
  std::string down = name + "ffn_down";
  if (binder.rows_of(down + ".weight") != width_) std::swap(up, down);
  const int hidden = binder.rows_of(up + ".weight");

  Block block;
  block.attention_norm = input_norm("ln1");
  block.query = attention_input("attn_q", 0);
  block.key = attention_input("attn_k", 1);
  block.value = attention_input("attn_v", 2);
  block.output = binder.linear(name + "attn_out", width_, width_);
  block.feed_forward_norm = input_norm("ln2");
  block.up = binder.linear(up, hidden, width_);
  block.down = binder.linear(down, width_, hidden);
  if (!style_.is_gemmas) return block;
  block.gate = binder.linear(name + "ffn_gate", hidden, width_);
  block.query_norm = binder.rms_norm(name + "attn_q_norm", head_size_, epsilon_);
  block.key_norm = binder.rms_norm(name + "attn_k_norm", head_size_, epsilon_);
  block.value_norm = Norm{Tensor(), epsilon_};
  block.post_attention_norm = binder.rms_norm(name + "attn_post_norm", width_, epsilon_);
  block.post_feed_forward_norm = binder.rms_norm(name + "ffn_post_norm", width_, epsilon_);
  if (binder.has(name + "out_scale.weight")) block.output_scale = binder.values(name + "out_scale.weight", 1).front();
  return block;
}

size_t VisionBlocks::bytes_per_patch() const {
  return sizeof(float) * (width_ + head_size_) + layout_.page_bytes() / kPageTokens;
}

size_t VisionBlocks::bytes_per_slice_patch() const {
  constexpr size_t kLiveTensors = 8;
  return kLiveTensors * sizeof(float) * (blocks_.empty() ? width_ : blocks_.front().up.rows());
}

void VisionBlocks::add(Slice& slice, Memory& memory) const {
  if (blocks_.empty()) return;
  if (style_.rotation != PatchRotation::none) slice.rotation = make_rotation(slice.patches);
  memory.patches += slice.patches.count();
  while (std::ssize(memory.pages) < divide_up(memory.patches, kPageTokens)) {
    memory.pages.push_back(memory.owners.emplace_back(ops_.allocate(layout_.page_bytes())).get());
    ops_.clear(*memory.pages.back());
  }
}

// -> [patches, head_size]: the cosines and sines of a head, or those of one half and then those of the other
Tensor VisionBlocks::make_rotation(const Patches& patches) const {
  const int pairs = head_size_ / 4;  // of each axis
  const bool is_halves = style_.rotation == PatchRotation::halves;
  std::vector<float> table(static_cast<size_t>(patches.count()) * head_size_);
  for (int pair = 0; pair < pairs; ++pair) {
    const float frequency = 1 / std::pow(style_.rotation_base, static_cast<float>(pair) / static_cast<float>(pairs));
    for (int patch = 0; patch < patches.count(); ++patch) {
      const auto put = [&](int position, int cosine, int sine) {
        const float angle = static_cast<float>(position) * frequency;
        table[patch * head_size_ + cosine * pairs + pair] = std::cos(angle);
        table[patch * head_size_ + sine * pairs + pair] = std::sin(angle);
      };
      put(patches.rows[patch], is_halves ? 2 : 0, is_halves ? 3 : 2);
      put(patches.columns[patch], is_halves ? 0 : 1, is_halves ? 1 : 3);
    }
  }
  return ops_.write(table, head_size_);
}

Tensor VisionBlocks::normed_heads(const Tensor& x, const std::optional<Norm>& norm) const {
  return norm ? ops_.norm(x.with_columns(head_size_), *norm).with_columns(width_) : x;
}

Tensor VisionBlocks::rotated(Tensor x, const Slice& slice) const {
  const int half = head_size_ / 2;
  if (style_.rotation == PatchRotation::sections) ops_.rotate(x, slice.rotation, {head_size_, half});
  if (style_.rotation != PatchRotation::halves) return x;
  const Tensor halves = x.with_columns(half);
  std::vector<int> sources(halves.rows);
  for (int row = 0; row < halves.rows; ++row) sources[row] = row / (2 * layout_.heads) * 2 + row % 2;
  ops_.rotate(halves, ops_.select_rows(slice.rotation.with_columns(half), sources), {half, half / 2});
  return x;
}

Tensor VisionBlocks::padded(const Tensor& x) const {
  if (layout_.head_size == head_size_) return x;
  const Tensor heads = x.with_columns(head_size_);
  return ops_.join_columns(heads, zeros_.slice_columns(0, layout_.head_size - head_size_).repeated(heads.rows))
      .with_columns(layout_.heads * layout_.head_size);
}

Tensor VisionBlocks::unpadded(const Tensor& x) const {
  if (layout_.head_size == head_size_) return x;
  const Tensor heads = x.with_columns(layout_.head_size).slice_columns(0, head_size_);
  return ops_.join_rows({&heads, 1}).with_columns(width_);
}

void VisionBlocks::add_result(const Tensor& x, const Tensor& result, const std::optional<Norm>& norm) const {
  if (norm) return ops_.add_normed(x, result, *norm);
  ops_.add(x, result);
}

void VisionBlocks::store(int index, const Slice& slice, const Memory& memory) const {
  const Block& block = blocks_[index];
  const Tensor input = block.attention_norm.run(ops_, slice.x);
  const Tensor keys = padded(rotated(normed_heads(block.key.run(input), block.key_norm), slice));
  const Tensor values = padded(normed_heads(block.value.run(input), block.value_norm));
  const PageTable table{0, memory.pages};
  ops_.store(keys, values, {layout_, 0, {&table, 1}}, places_of(slice.patches, memory.patches));
}

void VisionBlocks::run(int index, const Slice& slice, const Memory& memory) const {
  const Block& block = blocks_[index];
  const Tensor projected = block.query.run(block.attention_norm.run(ops_, slice.x));
  const Tensor queries = padded(rotated(normed_heads(projected, block.query_norm), slice));
  const PageTable table{0, memory.pages};
  const Tensor attended = ops_.attention(queries, {layout_, 0, {&table, 1}}, places_of(slice.patches, memory.patches),
                                         {style_.is_gemmas ? 1 : 1 / std::sqrt(static_cast<float>(head_size_))});
  add_result(slice.x, block.output.run(unpadded(attended)), block.post_attention_norm);

  const Tensor input = block.feed_forward_norm.run(ops_, slice.x);
  const Tensor hidden = block.up.run(input);
  if (block.gate) {
    ops_.gate(hidden, block.gate->run(input), Activation::gelu);
  } else {
    ops_.activate(hidden, Activation::gelu);
  }
  add_result(slice.x, block.down.run(hidden), block.post_feed_forward_norm);
  if (block.output_scale != 1) ops_.scale(slice.x, block.output_scale);
}

}  // namespace weir

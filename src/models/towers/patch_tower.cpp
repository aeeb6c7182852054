#include "models/towers/patch_tower.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace weir {

EncodingSteps PatchTower::encode(const MediaInput& input, std::vector<float>& values) const {
  struct Work {
    std::deque<VisionBlocks::Slice> slices;
    VisionBlocks::Memory memory;
  };
  const auto work = std::make_shared<Work>();
  for (Patches& patches : slice_patches(input.image.size, shape)) work->slices.push_back({std::move(patches)});

  EncodingSteps steps;
  const auto for_each_slice = [&](auto step) {
    for (VisionBlocks::Slice& slice : work->slices)
      steps.emplace_back([work, step, &slice] { step(slice, work->memory); });
  };
  for_each_slice([this, &input](auto& slice, auto& memory) {
    slice.x = embed(ops.write(patch_values(input.image, slice.patches, shape), shape.values()), slice.patches);
    blocks.add(slice, memory);
  });
  for (int block = 0; block < blocks.count(); ++block) {
    for_each_slice([this, block](auto& slice, auto& memory) { blocks.store(block, slice, memory); });
    for_each_slice([this, block](auto& slice, auto& memory) { blocks.run(block, slice, memory); });
  }
  for_each_slice([this, &values](auto& slice, auto& /*memory*/) { append_values(ops, merge(slice.x), values); });
  return steps;
}

size_t PatchTower::working_bytes(int tokens) const {
  constexpr size_t kSliceRows = 512;
  return blocks.bytes_per_patch() * tokens * shape.per_token() +
         kSliceRows * (blocks.bytes_per_slice_patch() + 4 * sizeof(float) * shape.values());
}

int PatchTower::stated_tokens(const Settings& settings, std::string_view key, int fallback) const {
  if (!settings.has(key)) return fallback;
  const int pixels = settings.integer(key, {1, std::numeric_limits<int>::max()});
  return std::clamp(pixels / shape.cell() / shape.cell(), 1, kMostImageTokens);
}

PatchShape read_patch_shape(const TowerBinder& binder, std::string_view group_key, int usual_group, PixelOrder order) {
  const Settings& settings = binder.settings();
  const auto read_colours = [&](const std::string& key, float least) {
    std::array<float, 3> colours{0.5, 0.5, 0.5};
    const std::vector<float> stated = binder.metadata().list<float>("clip." + key);
    if (stated.empty()) return colours;
    if (stated.size() != 3 || *std::min_element(stated.begin(), stated.end()) < least)
      settings.refuse(key, fmt::format("must be three numbers of at least {}", least));
    std::copy(stated.begin(), stated.end(), colours.begin());
    return colours;
  };
  return {.side = settings.integer_or("vision.patch_size", 16, {1, kLargestPatch}),
          .group = settings.integer_or(group_key, usual_group, {1, kLargestPatchGroup}),
          .order = order,
          .mean = read_colours("vision.image_mean", 0),
          .deviation = read_colours("vision.image_std", 0.01F)};
}

}  // namespace weir

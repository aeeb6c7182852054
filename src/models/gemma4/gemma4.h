// What Gemma's files, its model, its towers and its assistant need of each other.
#pragma once

#include "models/family.h"

namespace weir {

inline constexpr const char* kGemmaAssistant = "gemma4-assistant";
// An assistant may have these two, with the key "centroid_top_k". The first is [centroids, width].
inline constexpr const char* kCentroids = "masked_embd_centroids.weight";
// [1, vocabulary]: the tokens of the first centroid, then those of the second, and so on.
inline constexpr const char* kTokenOrdering = "masked_embd_ordering";

// A bool that only a snapshot's towers have: whether the rows of an image see each other.
inline constexpr const char* kBidirectionalImages = "clip.vision.is_bidirectional";

struct GemmaHeads {
  Metadata::Integers sizes;   // for each layer
  Metadata::Integers counts;  // of key-value heads
};

// Overwrites what config.json's per_layer_config says.
void apply_per_layer_config(const TextConfig& config, GemmaHeads& heads);

// The norms and the layers' scales, which every Gemma names alike.
TensorRules gemma_norm_tensors(Transform norms);

FamilyFiles gemma4_files();
Checkpoint spell_gemma4_towers(const Checkpoint& stored);

// Either is null if the file has no such tower.
std::unique_ptr<VisionTower> bind_gemma4_vision(TowerBinder& binder);
std::unique_ptr<AudioTower> bind_gemma4_audio(TowerBinder& binder);

// Layers without keys and values, which read the last local and the last global cache of `target`.
std::unique_ptr<Layers> bind_gemma4_assistant_layers(Binder& binder, StateSpec& target);

std::unique_ptr<DraftHead> bind_gemma4_assistant(Binder& binder, const DraftTarget& target);

}  // namespace weir

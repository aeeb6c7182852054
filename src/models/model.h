// A model turns a Batch into hidden rows, and hidden rows into logits. It keeps nothing between calls, and its results
// for a row depend on the rows of that row's sequence alone, to the last bit.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/pinned.h"
#include "compute/backend.h"
#include "models/draft_head.h"
#include "state/batch.h"
#include "state/state_spec.h"

namespace weir {

struct Checkpoint;

// What the family's makers recommend, for checkpoints that do not say.
struct FamilySampling {
  float temperature = 1;
  float top_p = 1;
  int top_k = 0;  // 0 for no limit
};

// Stands for all that lies outside the model's layers: the output, projections of embeddings, and a draft head.
inline constexpr int kOutputLayer = 1 << 20;

struct MatrixFacts {
  int layer = kOutputLayer;
  bool is_expert = false;
  WeightType type = WeightType::f32;  // that it runs in
  size_t bytes = 0;
  bool is_head = false;       // a draft head's
  bool is_precise = false;    // small, and in floating point
  size_t streamed_bytes = 0;  // for experts that can be read on demand: of one in its file
};

inline int count_layers(std::span<const MatrixFacts> matrices) {
  int layers = 0;
  for (const MatrixFacts& matrix : matrices)
    if (matrix.layer != kOutputLayer) layers = std::max(layers, matrix.layer + 1);
  return layers;
}

// Where matrices lie. A GPU leaves to the CPU those of the first layers, and the experts of the first layers. It keeps
// the precise ones, which could not be streamed.
struct Placement {
  int host_layers = 0;
  int host_expert_layers = 0;
  std::vector<int> first_layers = {};  // of each GPU after the first; the output is on the last

  bool is_on_host(const MatrixFacts& matrix) const {
    return !matrix.is_precise &&
           (matrix.layer < host_layers || (matrix.is_expert && matrix.layer < host_expert_layers));
  }
  int device_of(int layer) const {
    return static_cast<int>(std::ranges::upper_bound(first_layers, layer) - first_layers.begin());
  }
  bool operator==(const Placement&) const = default;
};

struct ModelFacts {
  int width = 0;            // of a row
  int vocabulary = 0;       // logits in a row; the tokenizer may know fewer tokens
  int trained_context = 0;  // times the factor of scaled RoPE
  FamilySampling sampling;

  // Of all matrices, in the types that they run in. Embedding tables stay mapped and do not count.
  size_t weight_bytes = 0;
  size_t head_bytes = 0;              // the same for a draft head
  std::vector<MatrixFacts> matrices;  // of both
  // The matrices that one decoded token reads, the output projection included.
  size_t bytes_per_decoded_token = 0;
  // In matrix products, for a token whose output is not wanted.
  int64_t multiply_adds_per_prompt_token = 0;
  // In the widest tensor that forward() makes, for each row of a batch.
  size_t widest_row_bytes = 0;
};

class Model : Pinned {
 public:
  virtual ~Model() = default;

  virtual const ModelFacts& facts() const = 0;
  virtual const StateSpec& state_spec() const = 0;
  // Null unless one was loaded. Its state is part of the model's.
  virtual const DraftHead* draft_head() const = 0;

  // Writes the state of every row. -> [batch.wanted.size(), width] after the final norm, or a model's several streams
  // before their last mixer
  virtual Tensor forward(const Batch& batch) const = 0;

  // Takes any rows of forward()'s result. -> [hidden.rows, vocabulary]
  virtual Tensor logits(const Tensor& hidden) const = 0;
};

struct ModelOptions {
  // q8_0 or q4_0 quantises a floating-point checkpoint at load. One that is already quantised is refused.
  std::optional<WeightType> weights;
  bool repack = true;  // see MatrixOptions
  bool compact = false;
  bool compact_on_host = false;  // in its place, for what a GPU leaves to the CPU
  double resident_experts = 1;   // MatrixOptions::resident_share, for the experts that the CPU multiplies by
  CacheChoice cache;
  Placement placement;
  // A CheckpointPart::draft_head to load too, or null. `weights` leaves one that is already quantised as it is.
  const Checkpoint* draft_head = nullptr;
};

// The back end must outlive the model; the checkpoint need not. Throws LoadError for anything that could not run.
std::unique_ptr<Model> load_model(const Checkpoint& checkpoint, Backend& backend, const ModelOptions& options = {});

}  // namespace weir

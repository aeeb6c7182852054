// What a family supplies. The embedding, the final norm and the output projection are the same for all: see model.cpp.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/pinned.h"
#include "formats/family_files.h"
#include "models/binder.h"
#include "models/draft_head.h"
#include "models/encoders/encoder.h"
#include "models/pass.h"
#include "models/towers/towers.h"

namespace weir {

class TowerBinder;

class Layers : Pinned {
 public:
  virtual ~Layers() = default;

  // Leaves the wanted rows in pass.x, or all rows for a draft head that needs them.
  virtual void run(Pass& pass) const = 0;
};

// What a draft head shares with its model. The references outlive the head.
struct DraftTarget {
  Backend& backend;
  StateSpec& state;
  const Table& embedding;
  float embedding_scale;
  const Matrix& output;
  int layers;
  int streams;
};

// A family's layers, bound to one checkpoint.
struct Stack {
  FamilySampling sampling;
  float embedding_scale = 1;
  int streams = 1;      // of the residual
  float logit_cap = 0;  // 0 for none
  std::unique_ptr<Layers> layers;
  // If set, it takes the place of the final norm, and runs only for logits.
  std::function<Tensor(Backend&, const Tensor&)> last_mixer;
  // The architecture of the draft heads that fit, and how to bind one. Empty for a family that has none.
  std::string head_architecture;
  std::unique_ptr<DraftHead> (*bind_head)(Binder&, const DraftTarget&) = nullptr;
};

struct Family : FamilyFiles {
  // Declares the layers' state in `state`.
  Stack (*bind)(Binder& binder, StateSpec& state);
  // Gives a snapshot's towers, or those in Ollama's file, the keys and the names of an mmproj file.
  Checkpoint (*spell_towers)(const Checkpoint& stored);
  void (*bind_towers)(TowerBinder& binder, Towers& towers);
  // A family of embedding models has only this.
  EncoderLayers (*bind_encoder)(Binder& binder, Backend& backend) = nullptr;
};

}  // namespace weir

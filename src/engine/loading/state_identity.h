#pragma once

#include "state/disk_store.h"

namespace weir {

class Model;
class WeightFiles;
struct Checkpoint;

// Changes with whatever could make saved state differ from computed state: the weights, the settings and the kernels.
// It costs one short step of the model. `draft_head` is the one that the model was loaded with, or null. The
// checkpoints and `files` must outlive the result.
StateIdentity state_identity(const Checkpoint& checkpoint, const Checkpoint* draft_head, WeightFiles& files,
                             const Model& model, Backend& backend);

// The same for the values that towers give. It reads all their weights.
Digest tower_identity(const Checkpoint& towers, const std::string& state_format);
// As StateIdentity::stamp, for them.
Digest tower_stamp(const Checkpoint& towers, const std::string& state_format);

}  // namespace weir

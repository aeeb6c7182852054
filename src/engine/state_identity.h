#pragma once

#include "state/digest.h"

namespace weir {

class Backend;
class Model;
struct Checkpoint;

// Changes with whatever could make saved state differ from computed state: the weights, the settings and the kernels.
// It costs one short step of the model. `draft_head` is the one that the model was loaded with, or null.
Digest state_identity(const Checkpoint& checkpoint, const Checkpoint* draft_head, const Model& model, Backend& backend);

}  // namespace weir

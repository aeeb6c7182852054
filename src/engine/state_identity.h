#pragma once

#include "state/digest.h"

namespace weir {

class Backend;
class Model;
struct Checkpoint;

// Changes with whatever could make saved state differ from computed state: the weights, the settings and the kernels.
// It costs one short step of the model.
Digest state_identity(const Checkpoint& checkpoint, const Model& model, Backend& backend);

}  // namespace weir

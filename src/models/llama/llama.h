// What Llama's model needs of SmolVLM's tower.
#pragma once

#include "models/family.h"

namespace weir {

Checkpoint spell_smolvlm_towers(const Checkpoint& stored);
void bind_smolvlm_towers(TowerBinder& binder, Towers& towers);

}  // namespace weir

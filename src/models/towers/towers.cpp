#include "models/towers/towers.h"

#include "base/error.h"
#include "formats/snapshot/snapshot.h"
#include "models/families.h"
#include "models/family.h"
#include "models/towers/spelling.h"
#include "models/towers/tower_binder.h"

namespace weir {

Towers load_towers(const Checkpoint& stored, const Checkpoint& model, Backend& backend) {
  if (stored.tensors.empty()) throw LoadError("{}: holds no tower for images or audio", stored.source());
  const auto& family = static_cast<const Family&>(family_of(families(), model));
  const std::string architecture = stored.architecture();
  if (architecture != kProjectorArchitecture && architecture != kSnapshotTowers &&
      find_family(families(), architecture) != &family)
    throw LoadError("{}: the towers of a {} model do not fit a {} model", stored.source(), architecture,
                    model.architecture());
  const Checkpoint spelt = architecture == kProjectorArchitecture ? stored : family.spell_towers(stored);
  Towers towers;
  TowerBinder binder(spelt, model, backend, towers);
  family.bind_towers(binder, towers);
  binder.finish();
  return towers;
}

}  // namespace weir

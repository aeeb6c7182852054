#pragma once

#include <functional>
#include <optional>
#include <string>

#include "engine/embedder.h"
#include "serving/served_model.h"

namespace weir {

// All that it takes to load a model.
struct ModelRecipe {
  ModelSource source;
  TemplateChoice chat_template = {};
  // Sets the defaults of a model that generates. It may be empty, and may throw.
  std::function<void(ServedModel&)> prepare = {};
};

// A model of either kind. Any number of threads may use a constant one.
class LoadedModel {
 public:
  // Both throw LoadError, or what `prepare` does. The second takes its last two arguments as Engine does.
  LoadedModel(Machine& machine, const ModelRecipe& recipe);
  LoadedModel(Machine& machine, const ModelRecipe& recipe, Checkpoint checkpoint, ParkedState* parked);

  bool generates() const { return generator_.has_value(); }
  // Each throws RequestError for the other kind.
  const ServedModel& generator() const;
  const Embedder& embedder() const;

  int context() const { return generates() ? generator().engine.facts().context : embedder().context(); }
  // Throws UnavailableError.
  void check_health() const { generates() ? generator().engine.check_health() : embedder().check_health(); }

  const std::string name;

 private:
  std::optional<ServedModel> generator_;
  std::optional<Embedder> embedder_;
};

}  // namespace weir

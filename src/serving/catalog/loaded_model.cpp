#include "serving/catalog/loaded_model.h"

#include "engine/loading/read_model.h"

namespace weir {

LoadedModel::LoadedModel(Machine& machine, const ModelRecipe& recipe)
    : LoadedModel(machine, recipe, read_model(recipe.source.engine.model, recipe.source.engine), nullptr) {}

LoadedModel::LoadedModel(Machine& machine, const ModelRecipe& recipe, Checkpoint checkpoint, ParkedState* parked)
    : name(recipe.source.name) {
  if (is_encoder(checkpoint)) {
    embedder_.emplace(machine, std::move(checkpoint), recipe.source.engine);
    return;
  }
  ServedModel& model = generator_.emplace(machine, std::move(checkpoint), recipe.source, recipe.chat_template, parked);
  if (recipe.prepare) recipe.prepare(model);
}

const ServedModel& LoadedModel::generator() const {
  if (!generator_) throw RequestError("{} is a model for embeddings or ranks, and generates no text", name);
  return *generator_;
}

const Embedder& LoadedModel::embedder() const {
  if (!embedder_)
    throw RequestError("{} generates text; embeddings and ranks need a model that is made for them", name);
  return *embedder_;
}

}  // namespace weir

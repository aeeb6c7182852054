#pragma once

#include <string>

#include "cli/commands/commands.h"
#include "engine/loading/find_model.h"

namespace weir {

// Finds what -m names, or a default model if `name` is empty, and whatever else `engine` names. Shows the progress of
// any download on standard error. The user's `engine.weights` comes before a default model's. Throws LoadError.
ModelSource find_model_source(const std::string& name, const EngineOptions& engine, FileKind kind = FileKind::model);
// For a command that generates nothing, and so needs no draft head.
ModelSource find_model_alone(const ModelFlags& flags);

ModelRecipe make_recipe(ModelSource source, const ModelSettings& settings, std::vector<std::string> media_domains = {});
// Of what -m names. Throws LoadError.
ModelRecipe find_recipe(const ModelSettings& settings);

}  // namespace weir

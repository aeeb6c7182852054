// Turns the names that a user gives for a model and its companions into the paths that an Engine takes.
#pragma once

#include <string_view>

#include "engine/engine.h"
#include "formats/hub/hub.h"

namespace weir {

struct ModelSource {
  std::string name;      // for people and clients
  EngineOptions engine;  // with the paths of the model and its companions
  OllamaExtras extras;
};

// Replaces the names of the draft head, the adapters, the embedding table and the projector by paths. They are small,
// so this comes first: a mistyped one should not cost the model's download. Throws LoadError.
void find_companions(HubOptions hub, EngineOptions& options);

// Sets the model's path, and adds the heads and the projectors near it and the companions of a model from Ollama's
// store. A GGUF on the hub is downloaded only if its header passes the checks of a load with these options. Throws as
// locate_model() does.
ModelSource find_model(const std::string& name, HubOptions hub, EngineOptions options, FileKind kind = FileKind::model);

// The engine's own, under those of the model's Modelfile. Throws LoadError.
Sampling sampling_defaults(const Engine& engine, const OllamaExtras& extras);

}  // namespace weir

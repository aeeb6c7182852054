#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "compute/weights.h"

namespace weir {

struct ModelSource {
  std::string name;  // for people and clients: a hub name, or a path's last part
  std::filesystem::path path;
  std::optional<WeightType> weights;  // what to quantise it to
};

// Finds what -m names, or a default model if `name` is empty. Shows the progress of any download on standard error.
// `weights` is the user's choice, which comes before a default model's. Throws LoadError.
ModelSource find_model_source(const std::string& name, std::optional<WeightType> weights = {});

}  // namespace weir

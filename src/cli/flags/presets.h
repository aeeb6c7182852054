// Settings for each model, from an INI file as llama.cpp's --models-preset has it.
#pragma once

#include <map>
#include <string>

#include "cli/commands/commands.h"

namespace weir {

inline constexpr const char* kEveryModel = "*";

// By the models' names, and for all others under kEveryModel. The command line comes before a model's section, and that
// before the section for all. Where the server has a default model, the flags that name one model's files or template
// are that one's alone, whose settings are under the empty name. Throws RequestError.
std::map<std::string, ModelSettings, std::less<>> read_model_settings(const ServeOptions& options);

bool names_default_model(const ServeOptions& options, const std::string& section);

}  // namespace weir

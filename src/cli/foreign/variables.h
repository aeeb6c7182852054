// The environment variables that stand for llama-server's flags.
#pragma once

#include <string>
#include <vector>

namespace weir {

struct FlagVariable {
  std::string name;
  std::string flag;  // what it stands for, which need not exist
  std::string value;
};

// With or without its LLAMA_ARG_.
std::string flag_of_variable(std::string_view name);

// LLAMA_API_KEY and every LLAMA_ARG_*. A repository comes after the model that it replaces.
std::vector<FlagVariable> read_flag_variables();

}  // namespace weir

#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "cli/foreign/variables.h"

namespace weir {

// All that a user may type for a command's flags, without the names of other programs.
std::vector<std::string> flag_spellings(const CLI::App& command);

// Turns other programs' flags, and for `serve` llama-server's variables, into weir's flags, and drops those that change
// nothing. Throws RequestError, with advice, for any other flag or command that weir lacks.
std::vector<std::string> translate_arguments(const CLI::App& program, const std::vector<std::string>& arguments);

// The same for flags that come as names and values, where a flag without a value takes on or off. Gives no command.
std::vector<std::string> translate_settings(const CLI::App& command, std::vector<FlagVariable> settings);

}  // namespace weir

#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

namespace weir {

// All that a user may type for a command's flags, without the names of other programs.
std::vector<std::string> flag_spellings(const CLI::App& command);

// Gives other programs' flags weir's names, and drops those that change nothing. Throws RequestError, with advice, for
// any other flag or command that weir lacks.
std::vector<std::string> translate_arguments(const CLI::App& program, std::vector<std::string> arguments);

}  // namespace weir

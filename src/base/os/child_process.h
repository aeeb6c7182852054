#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace weir {

// As a shell finds it. Empty if there is none.
std::filesystem::path find_program(const std::string& name);

// Runs it on this terminal, with these variables besides this process's, and returns its status as a shell would.
// Meanwhile Ctrl-C is the program's alone, and it is passed any SIGTERM. One may run at a time. Throws Error.
int run_program(const std::filesystem::path& program, const std::vector<std::string>& arguments,
                const std::map<std::string, std::string>& variables);

}  // namespace weir

#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "fuzz/targets.h"

namespace weir::fuzz {

std::string_view take_part(std::string_view& input) {
  constexpr std::string_view kDivider = "\n---\n";
  const std::string_view part = input.substr(0, input.find(kDivider));
  input.remove_prefix(std::min(input.size(), part.size() + kDivider.size()));
  return part;
}

std::string_view write_parts(const std::filesystem::path& folder, std::initializer_list<const char*> names,
                             std::string_view input) {
  create_directories(folder);
  for (const char* name : names) {
    remove(folder / name);
    if (const std::string_view part = take_part(input); !part.empty()) std::ofstream(folder / name) << part;
  }
  return input;
}

void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", promise);
  std::abort();
}

}  // namespace weir::fuzz

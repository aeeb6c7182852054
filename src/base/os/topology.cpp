#include "base/os/topology.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <string>

namespace weir {
namespace {

// Of a list such as "0-3,8", that is its lowest member.
int first_number(const std::filesystem::path& file, int otherwise) {
  int number = 0;
  return std::ifstream(file) >> number ? number : otherwise;
}

std::filesystem::path processor_folder(const std::filesystem::path& folder, int processor) {
  return folder / ("cpu" + std::to_string(processor));
}

int node_of(const std::filesystem::path& processor) {
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(processor, missing))
    if (const std::string name = entry.path().filename(); name.starts_with("node")) return std::stoi(name.substr(4));
  return 0;
}

// False unless every core has the file, and they differ in it.
bool read_speeds(const std::filesystem::path& folder, const char* file, std::vector<Core>& cores) {
  std::vector<int> figures;
  figures.reserve(cores.size());
  for (const Core& core : cores)
    figures.push_back(first_number(processor_folder(folder, core.processors[0]) / file, 0));
  const auto [least, most] = std::ranges::minmax(figures);
  if (least <= 0 || least == most) return false;
  for (size_t index = 0; index < cores.size(); ++index) cores[index].speed = static_cast<double>(figures[index]) / most;
  return true;
}

}  // namespace

std::vector<Core> read_cores(const std::filesystem::path& folder, std::span<const int> processors) {
  std::vector<Core> cores;
  std::map<int, size_t> by_first_sibling;
  for (const int processor : processors) {
    const std::filesystem::path own = processor_folder(folder, processor);
    const auto [known, is_new] =
        by_first_sibling.emplace(first_number(own / "topology/thread_siblings_list", processor), cores.size());
    if (is_new)
      cores.push_back({.node = node_of(own), .cache = first_number(own / "cache/index3/shared_cpu_list", -1)});
    cores[known->second].processors.push_back(processor);
  }
  // On x86, most kernels give every core the same capacity.
  if (!cores.empty() && !read_speeds(folder, "cpu_capacity", cores))
    read_speeds(folder, "cpufreq/cpuinfo_max_freq", cores);
  return cores;
}

std::vector<Core> allowed_cores() {
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<int> processors;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor)
    if (CPU_ISSET(processor, &allowed)) processors.push_back(processor);
  return read_cores("/sys/devices/system/cpu", processors);
}

void confine_thread(std::span<const int> processors) {
  cpu_set_t wanted;
  CPU_ZERO(&wanted);
  for (const int processor : processors) CPU_SET(processor, &wanted);
  sched_setaffinity(0, sizeof wanted, &wanted);
}

}  // namespace weir

// The machine's cores, as Linux describes them.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

namespace weir {

struct Core {
  std::vector<int> processors;  // its hardware threads
  int node = 0;                 // of memory
  int cache = 0;                // the same for cores that share their third-level cache
  double speed = 1;             // relative to the fastest core
};

// The cores of these processors, from a folder that is laid out like /sys/devices/system/cpu.
std::vector<Core> read_cores(const std::filesystem::path& folder, std::span<const int> processors);

// Those that the calling thread may run on.
std::vector<Core> allowed_cores();

// Keeps the calling thread on these processors, if the system lets it.
void confine_thread(std::span<const int> processors);

}  // namespace weir

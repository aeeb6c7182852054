// What this process may use of the machine, with affinity masks and container limits taken into account.
#pragma once

#include <cstddef>

namespace weir {

// Physical cores; at least 1.
int usable_cores();

// Bytes that can be allocated now without swapping.
size_t available_memory();

}  // namespace weir

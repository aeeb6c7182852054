// What this process may use of the machine, with affinity masks, container limits and ulimit taken into account.
#pragma once

#include <cstddef>
#include <optional>

namespace weir {

// Physical cores that are worth a thread; at least 1.
int usable_cores();

// Bytes that can be allocated now without swapping, and within the process's limits.
size_t available_memory();

// The free part of the memory that only the GPU with this device number uses, or 0 where its driver does not say.
size_t free_video_memory(long major, long minor);

// From now on, available_memory() leaves the whole process within this many bytes.
void limit_memory(size_t bytes);
bool has_memory_limit();

// Bytes that `ulimit -v` and `ulimit -d` leave, if either is set. They count memory that is never touched too.
std::optional<size_t> address_room();

// Uninitialised, for std::free(), or null. It starts at a cache line, and a large block asks for huge pages.
void* allocate_aligned(size_t bytes);
// Gives the system the pages that the allocator holds unused.
void release_freed_memory();
// Padding is never touched, but `ulimit -v` counts it, so under that limit there is none to spare.
bool has_address_limit();

#ifdef __aarch64__
bool has_dot_products();
bool has_matrix_products();
#elif defined(__x86_64__)
// Linux lets a process use AMX only after it has asked.
bool request_tile_registers();
#endif

}  // namespace weir

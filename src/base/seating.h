// Which cores a pool's threads work on. A group is the cores of one kind that share a cache and a memory node. A thread
// is kept within its group, not on one core, so that the system can still move it out of another program's way.
#pragma once

#include <span>
#include <vector>

#include "base/os/topology.h"

namespace weir {

struct Seat {
  std::vector<int> processors;  // of its group, or empty if it may run anywhere
  int node = 0;
  int cache = 0;
  double speed = 1;  // of its kind, relative to the fastest
};

// Without those so slow that the others would mostly wait for their last task.
int count_useful_cores(std::span<const Core> cores);

// The fastest first, and the seats of a group together. Threads that leave some of the fastest cores free may run
// anywhere, since every program that shares the machine would make the same choice. So may more threads than cores.
std::vector<Seat> choose_seats(std::vector<Core> cores, int threads);

// The others, in the order in which a thread asks them for work: its cache, its node, and then the rest.
std::vector<int> neighbours_of(std::span<const Seat> seats, int thread);

}  // namespace weir

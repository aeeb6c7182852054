#include "base/seating.h"

#include <algorithm>
#include <tuple>

namespace weir {
namespace {

// Arm's little cores and Meteor Lake's low-power ones are below it, and the efficient cores of Intel and AMD above.
constexpr double kLeastUsefulSpeed = 0.55;
// Cores of one kind differ by a few hundredths.
constexpr double kLeastShareOfKind = 0.88;

auto group_of(const Core& core) { return std::tuple(-core.speed, core.node, core.cache); }

// Gives each core the speed of the fastest of its kind.
void sort_by_group(std::vector<Core>& cores) {
  std::ranges::stable_sort(cores, std::greater(), &Core::speed);
  for (size_t index = 1; index < cores.size(); ++index)
    if (cores[index].speed >= kLeastShareOfKind * cores[index - 1].speed) cores[index].speed = cores[index - 1].speed;
  std::ranges::stable_sort(cores, std::less(), group_of);
}

}  // namespace

int count_useful_cores(std::span<const Core> cores) {
  return static_cast<int>(
      std::ranges::count_if(cores, [](const Core& core) { return core.speed >= kLeastUsefulSpeed; }));
}

std::vector<Seat> choose_seats(std::vector<Core> cores, int threads) {
  std::vector<Seat> seats(threads);
  if (threads > std::ssize(cores)) return seats;
  sort_by_group(cores);
  const bool leaves_fastest_free = threads < std::ssize(cores) && cores[threads].speed == cores.front().speed;
  if (leaves_fastest_free || group_of(cores.front()) == group_of(cores.back())) return seats;
  for (int thread = 0; thread < threads; ++thread) {
    const Core& own = cores[thread];
    Seat& seat = seats[thread] = {.node = own.node, .cache = own.cache, .speed = own.speed};
    for (const Core& core : cores)
      if (group_of(core) == group_of(own)) std::ranges::copy(core.processors, std::back_inserter(seat.processors));
  }
  return seats;
}

std::vector<int> neighbours_of(std::span<const Seat> seats, int thread) {
  const int count = static_cast<int>(seats.size());
  std::vector<int> others;
  for (int distance = 1; distance < count; ++distance) others.push_back((thread + distance) % count);
  std::ranges::stable_sort(others, std::less(), [&](int other) {
    return std::pair(seats[other].node != seats[thread].node, seats[other].cache != seats[thread].cache);
  });
  return others;
}

}  // namespace weir

// Which experts of a layer have one of its slots in memory: those that were chosen most, and most lately.
#pragma once

#include <span>
#include <vector>

namespace weir::cpu {

class Residency {
 public:
  Residency(int experts, int slots) : uses_(experts), slot_of_(experts, kNone), slots_(slots) {}

  static constexpr int kNone = -1;
  int slot_of(int expert) const { return slot_of_[expert]; }

  // The rows that chose each expert in one step.
  void count(std::span<const int> rows);
  // Gives an absent expert a free slot, or that of one which is used less. Returns whether it got one.
  bool admit(int expert);

 private:
  std::vector<float> uses_;
  std::vector<int> slot_of_;
  std::vector<int> holders_;  // by slot
  int slots_;
};

}  // namespace weir::cpu

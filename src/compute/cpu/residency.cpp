#include "compute/cpu/residency.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace weir::cpu {

void Residency::count(std::span<const int> rows) {
  // A use counts half once the average expert has had this many more, so that the choice follows the topic.
  constexpr float kHalfLife = 16;
  const float average = static_cast<float>(std::reduce(rows.begin(), rows.end())) / static_cast<float>(rows.size());
  const float kept = std::exp2(-average / kHalfLife);
  for (size_t expert = 0; expert < rows.size(); ++expert)
    uses_[expert] = uses_[expert] * kept + static_cast<float>(rows[expert]);
}

bool Residency::admit(int expert) {
  if (std::ssize(holders_) < slots_) {
    slot_of_[expert] = static_cast<int>(holders_.size());
    holders_.push_back(expert);
    return true;
  }
  const auto coldest = std::min_element(holders_.begin(), holders_.end(),
                                        [&](int first, int second) { return uses_[first] < uses_[second]; });
  if (coldest == holders_.end() || uses_[*coldest] >= uses_[expert]) return false;
  slot_of_[expert] = std::exchange(slot_of_[*coldest], kNone);
  *coldest = expert;
  return true;
}

}  // namespace weir::cpu

#pragma once

#include <span>

namespace weir {

struct ExpertChoice {
  int expert;
  float weight;
  int rank;  // for the caller: among the rows that chose this expert
};

// Fills `choices` as Backend::experts() describes, best first. The lower index wins a tie, and no value, even a NaN,
// leaves a choice unset. `scales` may be null.
void choose_experts(std::span<const float> logits, const float* scales, std::span<ExpertChoice> choices);

}  // namespace weir

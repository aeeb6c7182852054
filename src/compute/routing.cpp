#include "compute/routing.h"

#include <algorithm>
#include <cmath>

namespace weir {

void choose_experts(std::span<const float> logits, const float* scales, std::span<ExpertChoice> choices) {
  const int wanted = static_cast<int>(choices.size());
  for (int expert = 0; expert < std::ssize(logits); ++expert) {
    int rank = std::min(expert, wanted);
    for (; rank > 0 && logits[expert] > logits[choices[rank - 1].expert]; --rank)
      if (rank < wanted) choices[rank] = choices[rank - 1];
    if (rank < wanted) choices[rank].expert = expert;
  }
  float total = 0;
  for (ExpertChoice& choice : choices)
    total += choice.weight = std::exp(logits[choice.expert] - logits[choices[0].expert]);
  for (ExpertChoice& choice : choices)
    choice.weight = choice.weight / total * (scales != nullptr ? scales[choice.expert] : 1);
}

}  // namespace weir

// Rows are sorted by expert, so that each expert's weights are read once for all of its rows.

#include <cmath>
#include <numeric>

#include "compute/cpu/operations.h"
#include "compute/cpu/products.h"

namespace weir::cpu {
namespace {

struct Choice {
  int expert;
  float weight;
  int sorted_row;
};

// Fills `choices`, best first. The lower index wins a tie, and no value, even a NaN, leaves a choice unset.
void choose(const float* logits, int experts, const float* scales, std::span<Choice> choices) {
  const int wanted = static_cast<int>(choices.size());
  for (int expert = 0; expert < experts; ++expert) {
    int rank = std::min(expert, wanted);
    for (; rank > 0 && logits[expert] > logits[choices[rank - 1].expert]; --rank)
      if (rank < wanted) choices[rank] = choices[rank - 1];
    if (rank < wanted) choices[rank].expert = expert;
  }
  float total = 0;
  for (Choice& choice : choices) total += choice.weight = std::exp(logits[choice.expert] - logits[choices[0].expert]);
  for (Choice& choice : choices)
    choice.weight = choice.weight / total * (scales != nullptr ? scales[choice.expert] : 1);
}

}  // namespace

Tensor experts(Workspace& workspace, const Tensor& x, const Tensor& router_logits, const FeedForward& weights,
               const RoutingOptions& options) {
  check_experts(x, router_logits, weights, options);
  const int count = weights.up->count;
  const int used = options.experts_used;

  std::vector<Choice> choices(static_cast<size_t>(x.rows) * used);
  const auto choices_of = [&](int row) { return std::span(choices).subspan(static_cast<size_t>(row) * used, used); };
  const float* scales = options.expert_scales ? row_of(options.expert_scales, 0) : nullptr;
  workspace.for_each_row(x.rows, 8 * count,
                         [&](int row) { choose(row_of(router_logits, row), count, scales, choices_of(row)); });

  std::vector<int> starts(count + 1);
  for (const Choice& choice : choices) ++starts[choice.expert + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<RowGroup> groups;
  for (int expert = 0; expert < count; ++expert)
    append_groups({expert, starts[expert], starts[expert + 1] - starts[expert]}, groups);
  std::vector<int> sources(choices.size());
  for (int row = 0; row < x.rows; ++row) {
    for (Choice& choice : choices_of(row)) {
      choice.sorted_row = starts[choice.expert]++;
      sources[choice.sorted_row] = row;
    }
  }

  const Tensor outputs = feed_forward(workspace, {x, groups, sources}, weights);
  Tensor result = workspace.tensor(x.rows, outputs.columns);
  workspace.for_each_row(x.rows, used * result.columns, [&](int row) {
    const float* so_far = nullptr;
    for (const Choice& choice : choices_of(row)) {
      workspace.kernels.scale(row_of(outputs, choice.sorted_row), choice.weight, nullptr, so_far, result.columns,
                              row_of(result, row));
      so_far = row_of(result, row);
    }
  });
  return result;
}

}  // namespace weir::cpu

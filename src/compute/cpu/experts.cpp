// Rows are sorted by expert, so that each expert's weights are read once for all of its rows.

#include <iterator>
#include <numeric>

#include "compute/cpu/operations.h"
#include "compute/cpu/products.h"
#include "compute/cpu/streamed_experts.h"
#include "compute/routing.h"

namespace weir::cpu {

Tensor experts(Workspace& workspace, ExpertReader& reader, const Tensor& x, const Tensor& router_logits,
               const FeedForward& weights, const RoutingOptions& options) {
  check_experts(x, router_logits, weights, options);
  const int count = weights.up->count;
  const int used = options.experts_used;

  std::vector<ExpertChoice> choices(static_cast<size_t>(x.rows) * used);
  const auto choices_of = [&](int row) { return std::span(choices).subspan(static_cast<size_t>(row) * used, used); };
  const float* scales = options.expert_scales ? row_of(options.expert_scales, 0) : nullptr;
  workspace.for_each_row(x.rows, 8 * count, [&](int row) {
    choose_experts({row_of(router_logits, row), static_cast<size_t>(count)}, scales, choices_of(row));
  });

  std::vector<int> rows(count);
  for (ExpertChoice& choice : choices) choice.rank = rows[choice.expert]++;
  std::vector<int> starts(count);
  std::exclusive_scan(rows.begin(), rows.end(), starts.begin(), 0);
  std::vector<int> sources(choices.size());
  for (int row = 0; row < x.rows; ++row)
    for (const ExpertChoice& choice : choices_of(row)) sources[starts[choice.expert] + choice.rank] = row;

  std::vector<Tensor> outputs;
  std::vector<const float*> first_outputs(count);  // by expert
  const auto multiply = [&](std::span<const int> some) {
    std::vector<RowGroup> groups;
    std::vector<int> own_sources;
    for (const int expert : some) {
      append_groups({expert, static_cast<int>(own_sources.size()), rows[expert]}, groups);
      std::copy_n(&sources[starts[expert]], rows[expert], std::back_inserter(own_sources));
    }
    const Tensor& output = outputs.emplace_back(feed_forward(workspace, {x, groups, own_sources}, weights));
    for (int index = 0, row = 0; index < std::ssize(some); row += rows[some[index++]])
      first_outputs[some[index]] = row_of(output, row);
  };
  if (is_streamed(weights) && x.rows > 0) {
    stream_experts(workspace, reader, weights, rows, multiply);
  } else {
    std::vector<int> chosen;
    for (int expert = 0; expert < count; ++expert)
      if (rows[expert] > 0) chosen.push_back(expert);
    multiply(chosen);
  }

  Tensor result = workspace.tensor(x.rows, weights.down->rows);
  workspace.for_each_row(x.rows, used * result.columns, [&](int row) {
    const float* so_far = nullptr;
    for (const ExpertChoice& choice : choices_of(row)) {
      const float* output = first_outputs[choice.expert] + static_cast<size_t>(choice.rank) * result.columns;
      workspace.kernels.scale(output, choice.weight, nullptr, so_far, result.columns, row_of(result, row));
      so_far = row_of(result, row);
    }
  });
  return result;
}

}  // namespace weir::cpu

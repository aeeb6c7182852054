#include "compute/vulkan/host_products.h"

#include <algorithm>

#include "compute/cpu/panel_matrix.h"
#include "compute/routing.h"
#include "compute/vulkan/operations.h"
#include "compute/vulkan/streaming.h"

namespace weir::vulkan {
namespace {

const cpu::PanelMatrix& panels_of(const Matrix& matrix) { return static_cast<const cpu::PanelMatrix&>(matrix); }

std::vector<float> values_of(const Tensor& x, Backend& owner) {
  std::vector<float> values(static_cast<size_t>(x.rows) * x.columns);
  owner.read(x, values);
  return values;
}

Tensor stream_network(Streaming& streaming, const Tensor& x, const FeedForward& weights) {
  const Tensor hidden = streaming.multiply(x, panels_of(*weights.up), &panels_of(*weights.gate), weights.activation);
  return streaming.multiply(hidden, panels_of(*weights.down));
}

}  // namespace

Tensor HostProducts::to_host(const Tensor& x) { return host_.write(values_of(x, device_), x.columns); }

Tensor HostProducts::from_host(const Tensor& x) { return device_.write(values_of(x, host_), x.columns); }

bool HostProducts::streams(std::span<const Matrix* const> matrices, double rows) const {
  return streaming_threshold && rows > 1 && std::ranges::all_of(matrices, [&](const Matrix* matrix) {
           const cpu::PanelMatrix& panels = panels_of(*matrix);
           const double row_bytes = static_cast<double>(panels.panel_bytes()) / panels.panel_rows();
           return can_stream(panels) && rows * matrix->columns >= *streaming_threshold * row_bytes;
         });
}

bool HostProducts::streams(const FeedForward& weights, double rows) const {
  const Matrix* const matrices[]{weights.gate.get(), weights.up.get(), weights.down.get()};
  return panels_of(*weights.gate).type() == panels_of(*weights.up).type() && streams(matrices, rows);
}

std::vector<Tensor> HostProducts::project(const Tensor& x, std::span<const Matrix* const> matrices) {
  std::vector<Tensor> outputs;
  if (streams(matrices, pretended(x.rows))) {
    Streaming streaming(workspace_, host_.threads(), x.rows);
    for (const Matrix* matrix : matrices) outputs.push_back(streaming.multiply(x, panels_of(*matrix)));
  } else {
    for (const Tensor& output : host_.project(to_host(x), matrices)) outputs.push_back(from_host(output));
  }
  return outputs;
}

Tensor HostProducts::multiply_ranges(const Tensor& x, const Matrix& matrix, std::span<const RowRange> ranges) {
  return from_host(host_.multiply_ranges(to_host(x), matrix, ranges));
}

Tensor HostProducts::feed_forward(const Tensor& x, const FeedForward& weights) {
  if (!streams(weights, pretended(x.rows))) return from_host(host_.feed_forward(to_host(x), weights));
  Streaming streaming(workspace_, host_.threads(), x.rows);
  return stream_network(streaming, x, weights);
}

// Side by side, they all cross in one submission.
std::vector<Tensor> HostProducts::fetch_routing(const Tensor& x, const Tensor& router_logits,
                                                const RoutingOptions& options) {
  const int count = router_logits.columns;
  const bool has_scales = options.expert_scales && x.rows > 0;
  Tensor joined = device_.join_columns(x, router_logits);
  if (has_scales) joined = device_.join_columns(joined, options.expert_scales.repeated(x.rows));
  const Tensor all = to_host(joined);
  return {all.slice_columns(0, x.columns), all.slice_columns(x.columns, count),
          has_scales ? all.slice_columns(x.columns + count, count).slice_rows(0, 1) : Tensor()};
}

Tensor HostProducts::experts(const Tensor& x, const Tensor& router_logits, const FeedForward& weights,
                             const RoutingOptions& options) {
  const int count = router_logits.columns;
  const int used = options.experts_used;
  const int choices = x.rows * used;
  if (!streams(weights, pretended(choices) / count)) {
    const std::vector<Tensor> fetched = fetch_routing(x, router_logits, options);
    return from_host(host_.experts(fetched[0], fetched[1], weights, {used, fetched[2]}));
  }

  // The host chooses, with the code that it uses for itself, and so knows which experts to send.
  const std::vector<Tensor> fetched = fetch_routing(x.slice_columns(0, 0), router_logits, options);
  const std::vector<float> logits = values_of(fetched[1], host_);
  const std::vector<float> scales = fetched[2] ? values_of(fetched[2], host_) : std::vector<float>();
  std::vector<std::vector<int>> choosers(count);
  std::vector<float> shares;
  std::vector<ExpertChoice> chosen(used);
  for (size_t row = 0; row < static_cast<size_t>(x.rows); ++row) {
    choose_experts({&logits[row * count], static_cast<size_t>(count)}, scales.empty() ? nullptr : scales.data(),
                   chosen);
    for (const ExpertChoice& choice : chosen) {
      choosers[choice.expert].push_back(static_cast<int>(shares.size()));
      shares.push_back(choice.weight);
    }
  }
  Streaming streaming(workspace_, host_.threads(), choices, std::move(choosers));
  const Tensor outputs = stream_network(streaming, x, weights);
  Tensor result = workspace_.tensor(x.rows, outputs.columns);
  workspace_.add_step(mix_step(result, outputs, device_.write(shares, 1)));
  return result;
}

}  // namespace weir::vulkan

// Products by the matrices that a GPU leaves to the CPU. Few rows go to the CPU and come back. For many it is quicker
// to send the matrices' panels to the GPU, a piece at a time, while it multiplies by the piece before.
#pragma once

#include <optional>

#include "compute/backend.h"
#include "compute/vulkan/product.h"

namespace weir::vulkan {

class HostProducts {
 public:
  // `device` is the back end of the workspace.
  HostProducts(Workspace& workspace, Backend& device, Backend& host)
      : workspace_(workspace), device_(device), host_(host) {}

  // As GpuBackend::stream_from().
  std::optional<double> streaming_threshold;

  std::vector<Tensor> project(const Tensor& x, std::span<const Matrix* const> matrices);
  Tensor multiply_ranges(const Tensor& x, const Matrix& matrix, std::span<const RowRange> ranges);
  Tensor feed_forward(const Tensor& x, const FeedForward& weights);
  Tensor experts(const Tensor& x, const Tensor& router_logits, const FeedForward& weights,
                 const RoutingOptions& options);

 private:
  double pretended(int rows) const { return 1.0 * rows * workspace_.rehearsal.row_factor; }
  // Where each of the matrices that are read meets this many rows on average.
  bool streams(std::span<const Matrix* const> matrices, double rows) const;
  bool streams(const FeedForward& weights, double rows) const;
  // The input, the router's logits and any scales of the experts, on the host.
  std::vector<Tensor> fetch_routing(const Tensor& x, const Tensor& router_logits, const RoutingOptions& options);
  Tensor to_host(const Tensor& x);
  Tensor from_host(const Tensor& x);

  Workspace& workspace_;
  Backend& device_;
  Backend& host_;
};

}  // namespace weir::vulkan

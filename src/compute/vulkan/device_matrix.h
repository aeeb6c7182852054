#pragma once

#include <memory>
#include <vector>

#include "base/thread_pool.h"
#include "compute/backend.h"
#include "compute/vulkan/panel_stack.h"
#include "compute/vulkan/workspace.h"

namespace weir::vulkan {

// Its slabs are small enough for any device to allocate.
class DeviceMatrix final : public Matrix {
 public:
  DeviceMatrix(Workspace& workspace, ThreadPool& threads, const WeightData& data, const MatrixOptions& options);

  const PanelStack& stack() const { return stack_; }

 private:
  void pack(ThreadPool& threads, const WeightData& data, int first, int end, std::byte* to) const;

  PanelStack stack_;
  std::vector<std::shared_ptr<Buffer>> buffers_;
};

}  // namespace weir::vulkan

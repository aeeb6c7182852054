// Multiplies on the device by panels that the CPU holds. The shaders read them as they are.
#pragma once

#include <optional>
#include <vector>

#include "compute/cpu/panel_matrix.h"
#include "compute/vulkan/product.h"

namespace weir::vulkan {

// Whether the shaders take its sums in the CPU's order. Those of floating-point weights, as in adapters, differ.
bool can_stream(const cpu::PanelMatrix& matrix);

class Streaming {
 public:
  // Outputs have `rows` rows. `choosers` lists those of each matrix of a stack; without it, all meet the first.
  Streaming(Workspace& workspace, ThreadPool& threads, int rows, std::vector<std::vector<int>> choosers = {});

  // As a Product.
  Tensor multiply(const Tensor& x, const cpu::PanelMatrix& matrix, const cpu::PanelMatrix* gate = nullptr,
                  Activation activation = Activation::silu);

 private:
  // The same panels of some matrices.
  struct Piece {
    std::span<const int> matrices;
    int first_panel;
    int panels;
  };

  PanelStack send(const cpu::PanelMatrix& matrix, const Piece& piece, const Buffer& room);
  TokenPlan plan(std::span<const int> matrices);

  Workspace& workspace_;
  ThreadPool& threads_;
  int rows_;
  std::vector<std::vector<int>> choosers_;
  std::vector<int> chosen_;  // matrices
  int group_tokens_;
  std::optional<ProductInputs> inputs_;  // the last ones
};

}  // namespace weir::vulkan

#pragma once

#include <memory>

#include "compute/cpu/expert_reader.h"
#include "compute/cpu/workspace.h"

namespace weir::cpu {

// A matrix as the product kernels read it, in panels of a few interleaved rows. It is either repacked once, or left
// where it lies and packed a panel at a time for every product. A stack of experts may have some of each kind.
class PanelMatrix final : public Matrix {
 public:
  PanelMatrix(Workspace& workspace, WeightArena& arena, const WeightData& data, const MatrixOptions& options);

  const ProductKernels& kernels() const { return kernels_.products[static_cast<int>(type_)]; }
  WeightType type() const { return type_; }
  bool is_compact() const { return compact_; }
  float scale(int matrix) const { return scales_.empty() ? 1 : scales_[matrix]; }
  int panel_rows() const { return panel_rows_; }
  int panels() const { return divide_up(rows, panel_rows_); }
  size_t panel_bytes() const { return panel_bytes_; }

  // The room that find_panel() and multiply() need.
  size_t scratch_floats() const { return packed_ && !streamed_ ? 0 : panel_floats() + quantising_floats(); }
  const std::byte* find_panel(int matrix, int panel, float* scratch) const;
  // Supplies the product's panel and columns.
  void multiply(int matrix, int panel, float* scratch, PanelProduct product) const;

  // Null unless its matrices are read on demand.
  const std::shared_ptr<StreamedStack>& streamed() const { return streamed_; }
  // Hands it an absent matrix, which it repacks if that deserves a slot. It may read `stored` until forget_supplied().
  void supply(Workspace& workspace, int matrix, const std::byte* stored);
  void forget_supplied() { source_.matrices = streamed_->source.matrices; }

 private:
  std::byte* packed_panel(int slot, int panel) const {
    return packed_.get() + panel_bytes_ * (slot * panels() + panel);
  }
  size_t panel_floats() const { return divide_up(panel_bytes_, sizeof(float)); }
  size_t quantising_floats() const;
  void pack(int matrix, int index, float* scratch, std::byte* panel) const;
  void repack(Workspace& workspace, WeightArena& arena);

  const Kernels& kernels_;
  WeightType type_;
  bool compact_;
  int panel_rows_;
  size_t panel_bytes_;
  std::vector<float> scales_;
  WeightData source_;  // dropped once repacked
  std::shared_ptr<std::byte> packed_;
  std::shared_ptr<StreamedStack> streamed_;
};

}  // namespace weir::cpu

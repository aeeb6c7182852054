// Matrix products, dense and by expert, spread over the threads. A thread computes whole sums: no row is ever split.
#pragma once

#include <span>
#include <vector>

#include "compute/cpu/workspace.h"

namespace weir::cpu {

// Consecutive rows that meet the same matrix of a stack.
struct RowGroup {
  int matrix;
  int first;
  int count;
};

// Appends `rows` in pieces whose inputs stay in a core's cache.
void append_groups(RowGroup rows, std::vector<RowGroup>& groups);

// The rows of a product. The groups cover them in order.
struct ProductRows {
  Tensor x;
  std::span<const RowGroup> groups;
  std::span<const int> sources = {};  // the row of x for each, or empty where they are the rows of x
};

std::vector<Tensor> project(Workspace& workspace, const ProductRows& rows, std::span<const Matrix* const> matrices);
Tensor multiply_ranges(Workspace& workspace, const Tensor& x, const Matrix& matrix, std::span<const RowRange> ranges);
Tensor feed_forward(Workspace& workspace, const ProductRows& rows, const FeedForward& weights);

}  // namespace weir::cpu

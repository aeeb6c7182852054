// Which shader multiplies a stack by groups of tokens, and in which tiles. None of these choices changes a bit.
#pragma once

#include "compute/vulkan/panel_stack.h"
#include "compute/vulkan/pipelines.h"

namespace weir::vulkan {

// Up to this many share one pass over the weights without a tile in shared memory.
inline constexpr int kFewTokens = 4;
// A range of wanted rows lies within this many, so within one tile of any product of few tokens.
inline constexpr int kRangeRows = 8;

// The tokens that a workgroup takes, where a matrix meets about this many.
int group_size(int64_t tokens);

struct ProductShape {
  Shader shader;
  int threads = kMostThreads;
  int tokens = 0;         // of a workgroup: its group's, or a part of them
  int rows = 0;           // of a tile, a gate's included
  int own_columns = 0;    // that a workgroup holds if it makes its own inputs, or 0
  int row_fragments = 4;  // of their owner
  int token_fragments = 4;
  Constants last_constants = {};  // the shader's own, after those of the format
};

struct ProductUse {
  int group_tokens;
  bool is_gated;
  bool has_ranges;
  bool may_make_inputs;  // vec4 can reach them
};

ProductShape shape_product(const Gpu& gpu, const PanelStack& stack, const ProductUse& use);

}  // namespace weir::vulkan

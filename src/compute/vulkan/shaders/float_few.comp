// Floating-point weights times a few tokens. A tile is a panel, and a thread takes one slice of one of its rows.
#version 460
#include "product.glsl"
#include "float_weights.glsl"

const uint kBatch = 4;  // units whose loads start at once

shared float slice_sums[kTokens][kThreads];
shared mat2x4 own_inputs[kOwnColumns / 8 + 1];

void multiply_tile(Group group, Range range, Address token_inputs[kTokens]) {
  const Row row = find_row(group, range, THREAD % kRows);
  float sums[kTokens];
  [[unroll]] for (uint token = 0; token < kTokens; ++token) sums[token] = 0;
  const uint end = min(UNITS, (THREAD / kRows + 1) * SLICE_UNITS);
  for (uint first = THREAD / kRows * SLICE_UNITS; first < end; first += kBatch) {
    Fetched batch[kBatch];
    [[unroll]] for (uint i = 0; i < kBatch; ++i) batch[i] = fetch_weights(row, min(first + i, end - 1));
    [[unroll]] for (uint i = 0; i < kBatch; ++i) {
      if (first + i >= end) break;
      const mat2x4 own = widened(batch[i]);
      [[unroll]] for (uint token = 0; token < kTokens; ++token) {
        const mat2x4 values = kOwnColumns > 0 ? own_inputs[first + i] : load_inputs(token_inputs[token], first + i);
        sums[token] = accumulate(own[1], values[1], accumulate(own[0], values[0], sums[token]));
      }
    }
  }
  [[unroll]] for (uint token = 0; token < kTokens; ++token) slice_sums[token][THREAD] = sums[token];
}

void main() {
  const Group group = find_group();
  if (group.count == 0) return;
  const vec2 factors = matrix_scales(group);
  if (kOwnColumns > 0) {
    make_own_inputs(group);
    FOR_EACH_OCTET if (COLUMN < columns) own_inputs[COLUMN / 8] = OWN_INPUTS;
  }
  Address token_inputs[kTokens];
  [[unroll]] for (uint token = 0; token < kTokens; ++token) token_inputs[token] = input_address(group, token);

  const uint token = THREAD / kRows;
  const uint row = THREAD % kRows;
  for (uint tile = TASK * task_tiles; tile < (TASK + 1) * task_tiles; ++tile) {
    const Range range = range_of(tile);
    barrier();
    multiply_tile(group, range, token_inputs);
    barrier();
    if (token < group.count && range.first + row < range.end) {
      precise float total = 0;
      [[unroll]] for (uint slice = 0; slice < kSlices; ++slice) total += slice_sums[token][slice * kRows + row];
      output_row(group, token).at[range.column + row] = finished(total, 0, factors);
    }
    if (range.end == rows) break;
  }
}

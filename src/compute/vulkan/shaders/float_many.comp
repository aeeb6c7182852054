// Floating-point weights times many tokens. Four units of a tile's 64 rows and of its tokens are staged in shared memory
// at a time, while the next four arrive. A thread multiplies four rows by kTokenFragments tokens, at most four.
#version 460
#include "product.glsl"
#include "float_weights.glsl"

const uint kStageUnits = 4;
const uint kHeldUnits = kRows * kStageUnits / kThreads;

shared vec4 staged_weights[2 * kStageUnits][kRows];
shared vec4 staged_inputs[kTokens][2 * kStageUnits + 1];

Fetched held_weights[kHeldUnits];
mat2x4 held_inputs;

void fetch_stage(Row row, Address token, uint first_unit) {
  [[unroll]] for (uint slot = 0; slot < kHeldUnits; ++slot)
    held_weights[slot] = fetch_weights(row, min(first_unit + THREAD / kRows * kHeldUnits + slot, UNITS - 1));
  held_inputs = load_inputs(token, min(first_unit + THREAD % kStageUnits, UNITS - 1));
}

void main() {
  const Group group = find_group();
  if (group.count == 0) return;
  const Range range = range_of(TASK);
  const Row staged_row = find_row(group, range, THREAD % kRows);
  const Address staged_token = input_address(group, THREAD / kStageUnits);
  const uint first_row = THREAD % 16;  // and every 16th after it
  const uint first_token = THREAD / 16 * kTokenFragments;
  fetch_stage(staged_row, staged_token, 0);

  mat4 sums = mat4(0);  // [tokens, rows]
  precise mat4 totals = mat4(0);
  uint slice_end = SLICE_UNITS;
  for (uint first_unit = 0; first_unit < UNITS; first_unit += kStageUnits) {
    barrier();
    [[unroll]] for (uint i = 0; i < 2; ++i) {
      [[unroll]] for (uint slot = 0; slot < kHeldUnits; ++slot)
        staged_weights[2 * (THREAD / kRows * kHeldUnits + slot) + i][THREAD % kRows] = widened(held_weights[slot])[i];
      if (THREAD < kTokens * kStageUnits) staged_inputs[THREAD / kStageUnits][THREAD % kStageUnits * 2 + i] = held_inputs[i];
    }
    if (first_unit + kStageUnits < UNITS) fetch_stage(staged_row, staged_token, first_unit + kStageUnits);
    barrier();

    const uint count = first_token < group.count ? min(kStageUnits, UNITS - first_unit) : 0;
    [[dont_unroll]] for (uint unit = 0; unit < count; ++unit) {
      [[unroll]] for (uint i = 0; i < 2; ++i) {
        mat4 own_rows;
        [[unroll]] for (uint row = 0; row < 4; ++row) own_rows[row] = staged_weights[2 * unit + i][first_row + 16 * row];
        [[unroll]] for (uint token = 0; token < kTokenFragments; ++token) {
          const vec4 values = staged_inputs[first_token + token][2 * unit + i];
          [[unroll]] for (uint row = 0; row < 4; ++row) sums[token][row] = accumulate(own_rows[row], values, sums[token][row]);
        }
      }
      if (first_unit + unit + 1 == slice_end) {
        totals += sums;
        sums = mat4(0);
        slice_end += SLICE_UNITS;
      }
    }
  }

  totals += sums;
  const vec2 factors = matrix_scales(group);
  [[unroll]] for (uint token = 0; token < kTokenFragments; ++token) {
    OutputFloats results = output_row(group, first_token + token);
    [[unroll]] for (uint row = 0; row < 4; ++row) {
      if (first_token + token < group.count && range.first + first_row + 16 * row < range.end)
        results.at[range.column + first_row + 16 * row] = finished(totals[token][row], 0, factors);
    }
  }
}

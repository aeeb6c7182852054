// A row program in a dispatch of its own. Workgroups along x share a long row.
#version 460
#include "common.glsl"
#include "row_program.glsl"
#include "quantised_inputs.glsl"
#include "row_rotation.glsl"
#include "row_cache.glsl"

layout(push_constant) uniform Arguments {
  uint first_task;
  Steps steps;
};

// A token's inputs may be `group_rows` rows of the program.
void save_quantised(Step step, const uint code) {
  const Address token = row_address(step.target, own_row / step.group_rows, step.target_stride);
  FOR_EACH_OCTET {
    const QuantisedOctet quantised = quantise(SOURCE, VARIANT);
    const uint column = own_row % step.group_rows * step.columns + COLUMN;
    const Address span = token + column / 256 * kSpanBytes;
    if (COLUMN < step.columns && THREAD % 2 == 0) OutputWordQuads(span).at[column % 256 / 16] = quantised.codes;
    if (COLUMN < step.columns && THREAD % 4 == 0) {
      [[unroll]] for (uint term = 0; term < 3; ++term)
        OutputWords(span).at[kFirstScaleWord + term * kSpanUnits + column % 256 / 32] = quantised.terms[term];
    }
  }
}

void signed_root(Step step, const uint code, const uint turn) {
  precise float sum = sum_row(step, code, turn, false) * step.factor;
  if (THREAD == 0)
    OutputFloats(row_address(step.target, own_row, step.target_stride)).at[0] = sign(sum) * sqrt(max(abs(sum), 1e-6));
}

void save_target(Step step, const uint code) {
  FOR_EACH_OCTET {
    const Address first = row_address(step.target, own_row, step.target_stride) + 4 * COLUMN;
    if (!IS_ALIGNED) {
      FOR_EACH_VALUE if (COLUMN + i < step.columns) OutputFloats(first).at[i] = VALUE(TARGET);
    } else if (COLUMN < step.columns) {
      OutputFloatQuads(first).at[0] = TARGET[0];
      OutputFloatQuads(first).at[1] = TARGET[1];
    }
  }
}

void begin_program(Step step, const uint code) {
  if (IS(17)) merge_stretches(step, code);
}

void end_program(Step step, const uint code) {
  if (IS(16)) store_head(step, code);
}

void finish_step(Step step, const uint code, const uint index) {
  if (IS(11)) save_quantised(step, code);
  if (IS(12)) signed_root(step, code, index);
  if (IS(13)) rotation(step, code);
  if (IS(14)) rotate(step, code);
  if (IS(15)) scramble_head(step, code);
  if (SAVES) save_target(step, code);
}

void main() { run_program(steps, TASK, gl_WorkGroupID.x * 8 * kOctets * kThreads); }

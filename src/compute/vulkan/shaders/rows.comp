// A program of small operations that a workgroup applies to one row, one after another. row_program.h describes them.
#version 460
#include "common.glsl"

layout(local_size_x_id = 0) in;
// A bit for each operation in use. It lets a driver drop the others before it unrolls the steps.
layout(constant_id = 1) const uint kOperations = 0;
layout(constant_id = 2) const uint kStepCount = 1;
// Each is an operation in its lowest byte, then a bit for rows that vec4 can reach, then a variant.
layout(constant_id = 3) const uint kStep0 = 0;
layout(constant_id = 4) const uint kStep1 = 0;
layout(constant_id = 5) const uint kStep2 = 0;
layout(constant_id = 6) const uint kStep3 = 0;
layout(constant_id = 7) const uint kStep4 = 0;
layout(constant_id = 8) const uint kStep5 = 0;

struct Step {
  Address target;
  Address source;
  Address weights;
  Address table;
  uint target_stride;
  uint source_stride;
  uint columns;
  uint count;
  uint distance;
  uint group_rows;
  float factor;
  uint head_bytes;
};
ARRAY(readonly, Steps, Step, 8);

layout(push_constant) uniform Arguments {
  uint first_task;
  Steps steps;
  uint piece_columns;  // workgroups along x share a row
};

#include "workgroup_sum.glsl"
#include "row_access.glsl"
#include "row_arithmetic.glsl"
#include "row_rotation.glsl"
#include "row_cache.glsl"

#define IS(operation) ((kOperations & 1 << operation) != 0 && (code & 255) == operation)

void main() {
  const uint codes[] = {kStep0, kStep1, kStep2, kStep3, kStep4, kStep5};
  [[unroll]] for (uint index = 0; index < kStepCount; ++index) {
    if (index > 0) {
      groupMemoryBarrier();
      barrier();
    }
    const Step step = steps.at[index];
    const uint code = codes[index];
    const bool aligned = (code & 256) != 0;
    const uint variant = code >> 9;
    if (IS(1)) copy(step, aligned, variant != 0);
    if (IS(2)) norm(step, aligned, (variant & 1) != 0, (variant & 2) != 0);
    if (IS(3)) add(step, aligned);
    if (IS(4)) scale(step, aligned);
    if (IS(5)) gate(step, aligned, variant);
    if (IS(6)) soft_cap(step, aligned);
    if (IS(7)) quantise(step, aligned);
    if (IS(8)) mix_experts(step, aligned);
    if (IS(9)) rotation(step);
    if (IS(10)) rotate(step);
    if (IS(11)) scramble_head(step, aligned, variant != 0);
    if (IS(12)) store_head(step, aligned, variant >> 1, (variant & 1) != 0);
    if (IS(13)) merge_stretches(step);
    if (IS(14)) activate_row(step, aligned, variant);
    if (IS(15)) clamp_row(step, aligned);
    if (IS(16)) centre(step, aligned);
    if (IS(17)) signed_root(step, aligned);
  }
}

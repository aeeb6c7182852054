// A program of small operations on one row, which row_program.h describes. The row stays in registers from step to
// step: a thread holds octets, which are eight consecutive values, of each tensor that the program uses.
#include "arithmetic.glsl"
#include "lanes.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 0) const uint kThreads = 256;
// A bit for each operation in use. It lets a driver drop the others before it unrolls the steps.
layout(constant_id = 1) const uint kOperations = 0;
layout(constant_id = 2) const uint kStepCount = 0;
layout(constant_id = 3) const uint kOctets = 1;  // of a thread, in each slot
layout(constant_id = 4) const uint kSlots = 1;
layout(constant_id = 5) const bool kLoadsEarly = false;  // all before the first step, which takes more registers
// Each is a StepCode.
layout(constant_id = 6) const uint kStep0 = 0;
layout(constant_id = 7) const uint kStep1 = 0;
layout(constant_id = 8) const uint kStep2 = 0;
layout(constant_id = 9) const uint kStep3 = 0;
layout(constant_id = 10) const uint kStep4 = 0;
layout(constant_id = 11) const uint kStep5 = 0;
layout(constant_id = 12) const uint kStep6 = 0;
layout(constant_id = 13) const uint kStep7 = 0;
layout(constant_id = 14) const uint kMixedExperts = 0;
// Unless it is 0, the steps' rows are heads of this size, and a workgroup holds `group_rows` of them side by side.
layout(constant_id = 15) const uint kHeadColumns = 0;
const uint kMostSteps = 8;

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
ARRAY(readonly, Steps, Step, 16);

uint step_code(const uint index) {
  const uint codes[] = {kStep0, kStep1, kStep2, kStep3, kStep4, kStep5, kStep6, kStep7};
  return codes[index];
}

#define IS(operation) ((kOperations & 1 << operation) != 0 && (code & 31) == operation)
#define IS_ALIGNED ((code & 32) != 0)
#define VARIANT (code >> 6 & 63)
#define TARGET held[(code >> 12 & 15) * kOctets + octet]
#define SOURCE held[(code >> 16 & 15) * kOctets + octet]
#define WEIGHTS held[(code >> 20 & 15) * kOctets + octet]
#define SAVES ((code & 1 << 27) != 0)

#define FOR_EACH_OCTET [[unroll]] for (uint octet = 0; octet < kOctets; ++octet)
#define FOR_EACH_VALUE [[unroll]] for (uint i = 0; i < 8; ++i)
#define COLUMN (piece_start + 8 * (THREAD + octet * kThreads))
#define VALUE(values) values[i / 4][i % 4]

mat2x4 held[kSlots * kOctets];
uint own_row;
uint piece_start;  // workgroups may share a long row

// With zeros past the row's end.
mat2x4 load_octet(Address row, uint column, uint columns, const bool aligned) {
  mat2x4 values = mat2x4(0);
  if (!aligned) {
    FOR_EACH_VALUE if (column + i < columns) VALUE(values) = Floats(row).at[column + i];
  } else if (column < columns) {
    FloatQuads quads = FloatQuads(row + 4 * column);
    values = mat2x4(quads.at[0], quads.at[1]);
  }
  return values;
}

// Steps may have changed those zeros.
mat2x4 within(mat2x4 values, uint column, uint columns, const bool aligned) {
  FOR_EACH_VALUE VALUE(values) = column + (aligned ? 0 : i) < columns ? VALUE(values) : 0;
  return values;
}

mat2x4 load_of_head(Address first, uint row, uint stride, uint heads, uint column) {
  const uint kSize = kHeadColumns == 0 ? 1 : kHeadColumns;
  const Address head = row_address(first, row * heads + column / kSize, stride);
  return load_octet(head, column % kSize, column / kSize < heads ? kSize : 0, true);
}

#define LOAD(first, row, stride)                                                             \
  (kHeadColumns > 0 ? load_of_head(first, row, stride, step.group_rows, COLUMN)              \
                    : load_octet(row_address(first, row, stride), COLUMN, step.columns, IS_ALIGNED))
#define WITHIN(values) within(values, COLUMN, step.columns, IS_ALIGNED)

void load_operands(Step step, const uint code) {
  FOR_EACH_OCTET {
    if ((code & 1 << 24) != 0) TARGET = LOAD(step.target, own_row, step.target_stride);
    if ((code & 1 << 25) != 0) SOURCE = LOAD(step.source, own_row, step.source_stride);
    if ((code & 1 << 26) != 0) WEIGHTS = LOAD(step.weights, 0, 0);
  }
}

#include "row_arithmetic.glsl"

// The shader's own: any other operations, and what becomes of a step's result.
void begin_program(Step first, const uint code);
void end_program(Step one_of_the_last_two, const uint code);
void finish_step(Step step, const uint code, const uint index);

// Mesa unrolls no loop that holds another of unknown length, and the slots would then lie in memory. So steps that have
// such loops come before or after the others.
void run_program(Steps table, uint row, uint first_column) {
  own_row = row;
  piece_start = first_column;
  Step steps[kMostSteps];
  [[unroll]] for (uint index = 0; index < kStepCount; ++index) {
    steps[index] = table.at[index];
    if (kLoadsEarly) load_operands(steps[index], step_code(index));
  }
  begin_program(steps[0], kStep0);
  [[unroll]] for (uint index = 0; index < kStepCount; ++index) {
    const Step step = steps[index];
    const uint code = step_code(index);
    if (!kLoadsEarly) load_operands(step, code);
    if (IS(1)) copy(step, code);
    if (IS(2)) norm(step, code, index);
    if (IS(3)) add(code);
    if (IS(4)) scale(step, code);
    if (IS(5)) gate(step, code);
    if (IS(6)) soft_cap(step, code);
    if (IS(7)) mix_experts(step, code);
    if (IS(8)) activate_row(code);
    if (IS(9)) clamp_row(step, code);
    if (IS(10)) centre(step, code, index);
    finish_step(step, code, index);
  }
  if (kStepCount > 1) end_program(steps[kStepCount - 2 & 7], step_code(kStepCount - 2 & 7));
  end_program(steps[kStepCount - 1 & 7], step_code(kStepCount - 1 & 7));
}

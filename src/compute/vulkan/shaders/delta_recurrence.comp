// The DeltaNet recurrence, token by token, for 16 columns of one value head's matrix. It stays in registers: eight
// threads share a column.
//
// A layer's state is the convolution's last inputs, [taps - 1, channels], then [workgroups, kQuads, threads] of vec4.
#version 460
#include "common.glsl"

const uint kColumns = 16;
const uint kParts = 8;
layout(local_size_x = kColumns * kParts) in;
layout(constant_id = 0) const uint kKeySize = 128;
const uint kQuads = kKeySize / kParts / 4;

struct Run {
  Address before;
  Address after;
  Address outputs;  // of row 0; 0 for none
  uint first_row;
  uint rows;
};
ARRAY(readonly, Runs, Run, 8);

layout(push_constant) uniform Arguments {
  uint first_task;
  Runs runs;
  Address mixed;
  Address prepared;
  uint mixed_stride;
  uint prepared_stride;
  uint key_heads;
  uint value_heads;
  uint value_size;
  uint channels;
  uint taps;
  bool tiled_heads;
};

// Even and odd tokens have their own, so that one barrier a token is enough.
shared vec3 part_sums[2][kColumns * kParts];

void save_history(Run run) {
  for (uint index = gl_GlobalInvocationID.x; index < (taps - 1) * channels;
       index += gl_NumWorkGroups.x * gl_WorkGroupSize.x) {
    const uint age = taps - 1 - index / channels;
    const Address row = age <= run.rows ? row_address(mixed, run.first_row + run.rows - age, mixed_stride)
                                        : row_address(run.before, run.rows + index / channels, channels);
    OutputFloats(run.after).at[index] = Floats(row).at[index % channels];
  }
}

// With change = strength * (v - decay * S'k), the new state is decay * S + k change'. The output, its transpose times
// q, is decay * S'q + (k'q) change, so all products come from one pass over the old state.
void main() {
  const Run run = runs.at[TASK];
  save_history(run);
  const uint column = gl_WorkGroupID.x * kColumns + THREAD % kColumns;  // among all heads' values
  const uint head = column / value_size;
  const uint key_head = tiled_heads ? head % key_heads : head / (value_heads / key_heads);
  const uint first_quad = key_head * kKeySize / 4 + THREAD / kColumns * kQuads;
  const uint matrix = (taps - 1) * channels / 4 + gl_WorkGroupID.x * kQuads * gl_WorkGroupSize.x + THREAD;

  precise vec4 state[kQuads];
  [[unroll]] for (uint quad = 0; quad < kQuads; ++quad)
    state[quad] = FloatQuads(run.before).at[matrix + quad * gl_WorkGroupSize.x];

  for (uint row = run.first_row; row < run.first_row + run.rows; ++row) {
    const Address inputs = row_address(prepared, row, prepared_stride);
    vec4 keys[kQuads];
    precise vec3 own = vec3(0);  // S'k, S'q and k'q
    [[unroll]] for (uint quad = 0; quad < kQuads; ++quad) {
      const vec4 query = FloatQuads(inputs).at[first_quad + quad];
      keys[quad] = FloatQuads(inputs).at[key_heads * kKeySize / 4 + first_quad + quad];
      [[unroll]] for (uint i = 0; i < 4; ++i)
        own = fma(vec3(state[quad][i], state[quad][i], keys[quad][i]), vec3(keys[quad][i], query[i], query[i]), own);
    }
    const float value = Floats(inputs).at[2 * key_heads * kKeySize + column];
    const float decay = Floats(inputs).at[channels + 2 * head];
    const float strength = Floats(inputs).at[channels + 2 * head + 1];
    part_sums[row % 2][THREAD] = own;
    barrier();

    precise vec3 sums = vec3(0);
    [[unroll]] for (uint part = 0; part < kParts; ++part)
      sums += part_sums[row % 2][part * kColumns + THREAD % kColumns];
    precise float change = (value - sums.x * decay) * strength;
    [[unroll]] for (uint quad = 0; quad < kQuads; ++quad)
      state[quad] = fma(keys[quad], vec4(change), state[quad] * decay);
    precise float result = fma(change, sums.z, sums.y * decay);
    if (run.outputs != 0 && THREAD < kColumns)
      OutputFloats(row_address(run.outputs, row, value_heads * value_size)).at[column] = result;
  }

  [[unroll]] for (uint quad = 0; quad < kQuads; ++quad)
    OutputFloatQuads(run.after).at[matrix + quad * gl_WorkGroupSize.x] = state[quad];
}

// The DeltaNet recurrence, token by token, for 16 columns of one value head's matrix. It stays in registers: eight
// threads share a column.
//
// A layer's state is the convolution's last inputs, [taps - 1, channels], then vec4 in
// [workgroups, kQuads, kParts, kColumns].
#version 460
#include "common.glsl"
#include "lanes.glsl"

const uint kColumns = 16;
const uint kParts = 8;
const uint kThreads = kColumns * kParts;
layout(local_size_x = kThreads) in;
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

// Tokens are staged a chunk at a time, and the next chunk is on its way meanwhile.
const uint kChunk = kKeySize <= 128 ? 8 : 1024 / kKeySize;
const uint kTokenQuads = kKeySize / 2;  // of a query and a key
const uint kFetchedQuads = (kChunk * kTokenQuads + kThreads - 1) / kThreads;
shared vec4 staged[kChunk * kTokenQuads];  // [tokens, 2, kQuads, kParts]
shared vec4 staged_columns[kThreads];      // [tokens, kColumns]: the value, the decay and the strength
shared float part_outputs[kChunk * kThreads];

vec4 fetched[kFetchedQuads];
vec4 fetched_column;

void fetch(uint first_row, uint last_row, uint head, uint key_head) {
  [[unroll]] for (uint i = 0; i < kFetchedQuads; ++i) {
    const uint index = THREAD + i * kThreads;
    const uint quad = index % kParts * kQuads + index / kParts % kQuads;
    FloatQuads row = FloatQuads(row_address(prepared, min(first_row + index / kTokenQuads, last_row), prepared_stride));
    fetched[i] = row.at[(index % kTokenQuads / (kKeySize / 4) * key_heads + key_head) * (kKeySize / 4) + quad];
  }
  Floats row = Floats(row_address(prepared, min(first_row + THREAD / kColumns, last_row), prepared_stride));
  fetched_column = vec4(row.at[2 * key_heads * kKeySize + gl_WorkGroupID.x * kColumns + THREAD % kColumns],
                        row.at[channels + 2 * head], row.at[channels + 2 * head + 1], 0);
}

void save_history(Run run) {
  for (uint index = gl_GlobalInvocationID.x; index < (taps - 1) * channels;
       index += gl_NumWorkGroups.x * gl_WorkGroupSize.x) {
    const uint age = taps - 1 - index / channels;
    const Address row = age <= run.rows ? row_address(mixed, run.first_row + run.rows - age, mixed_stride)
                                        : row_address(run.before, run.rows + index / channels, channels);
    OutputFloats(run.after).at[index] = Floats(row).at[index % channels];
  }
}

vec4 state[kQuads];

// With change = strength * (v - decay * S'k), the new state is decay * S + k change', and the output is its transpose
// times q.
void advance(uint token) {
  const uint first = token * kTokenQuads + THREAD % kParts;
  vec4 keys[kQuads];
  precise vec4 sums = vec4(0);
  [[unroll]] for (uint quad = 0; quad < kQuads; ++quad) {
    keys[quad] = staged[first + (kQuads + quad) * kParts];
    sums = fma(state[quad], keys[quad], sums);
  }
  const vec3 own = staged_columns[token * kColumns + THREAD / kParts].xyz;
  precise float recalled = sum_of_threads((sums.x + sums.y) + (sums.z + sums.w), kParts);
  precise float change = (own.x - recalled * own.y) * own.z;
  sums = vec4(0);
  [[unroll]] for (uint quad = 0; quad < kQuads; ++quad) {
    precise vec4 changed = fma(keys[quad], vec4(change), state[quad] * own.y);
    state[quad] = changed;
    sums = fma(state[quad], staged[first + quad * kParts], sums);
  }
  precise float part = (sums.x + sums.y) + (sums.z + sums.w);
  part_outputs[token * kThreads + THREAD] = part;
}

void main() {
  const Run run = runs.at[TASK];
  const uint head = gl_WorkGroupID.x * kColumns / value_size;
  const uint key_head = tiled_heads ? head % key_heads : head / (value_heads / key_heads);
  const uint end = run.first_row + run.rows;
  const uint matrix = (taps - 1) * channels / 4 + gl_WorkGroupID.x * kQuads * kThreads + THREAD % kParts * kColumns +
                      THREAD / kParts;
  [[unroll]] for (uint quad = 0; quad < kQuads; ++quad) state[quad] = FloatQuads(run.before).at[matrix + quad * kThreads];
  if (run.rows > 0) fetch(run.first_row, end - 1, head, key_head);
  save_history(run);

  for (uint first = run.first_row; first < end; first += kChunk) {
    [[unroll]] for (uint i = 0; i < kFetchedQuads; ++i)
      if (THREAD + i * kThreads < kChunk * kTokenQuads) staged[THREAD + i * kThreads] = fetched[i];
    staged_columns[THREAD] = fetched_column;
    if (first + kChunk < end) fetch(first + kChunk, end - 1, head, key_head);
    barrier();
    const uint tokens = min(kChunk, end - first);
    for (uint token = 0; token < tokens; ++token) advance(token);
    barrier();
    if (run.outputs != 0 && THREAD / kColumns < tokens) {
      precise float result = 0;
      [[unroll]] for (uint part = 0; part < kParts; ++part) result += part_outputs[THREAD * kParts + part];
      OutputFloats row = OutputFloats(row_address(run.outputs, first + THREAD / kColumns, value_heads * value_size));
      row.at[gl_WorkGroupID.x * kColumns + THREAD % kColumns] = result;
    }
  }

  [[unroll]] for (uint quad = 0; quad < kQuads; ++quad)
    OutputFloatQuads(run.after).at[matrix + quad * kThreads] = state[quad];
}

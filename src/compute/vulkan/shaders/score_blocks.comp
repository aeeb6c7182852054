// A thread scores one block for one row.
#version 460
#include "common.glsl"
#include "block_rows.glsl"

layout(local_size_x = 64) in;
layout(constant_id = 0) const uint kSize = 128;
layout(constant_id = 1) const uint kHeads = 4;

layout(push_constant) uniform Arguments {
  uint first_task;
  BlockRows rows;
  Address queries;
  Address scores;
  uint query_stride;
  uint score_stride;
};

void main() {
  const BlockRow row = rows.at[TASK];
  FloatQuads query = FloatQuads(row_address(queries, TASK, query_stride));
  for (uint block = gl_GlobalInvocationID.x; block < row.candidates; block += gl_NumWorkGroups.x * gl_WorkGroupSize.x) {
    WordPairs key = WordPairs(Addresses(row.keys).at[block / kPageBlocks] + 2 * kSize * (block % kPageBlocks));
    precise float sums[kHeads];
    [[unroll]] for (uint head = 0; head < kHeads; ++head) sums[head] = 0;
    for (uint quad = 0; quad < kSize / 4; ++quad) {
      const uvec2 words = key.at[quad];
      const vec4 values = vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y));
      [[unroll]] for (uint head = 0; head < kHeads; ++head) {
        const vec4 own = query.at[head * kSize / 4 + quad];
        sums[head] = fma(own.w, values.w, fma(own.z, values.z, fma(own.y, values.y, fma(own.x, values.x, sums[head]))));
      }
    }
    precise float score = 0;
    [[unroll]] for (uint head = 0; head < kHeads; ++head) score += max(sums[head], 0);
    OutputFloats(row_address(scores, TASK, score_stride)).at[block] = score;
  }
}

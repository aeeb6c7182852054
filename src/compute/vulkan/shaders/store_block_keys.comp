// Writes one block's index key. The keys of a page are [blocks, size], in f16.
#version 460
#include "common.glsl"

layout(local_size_x = 64) in;

layout(push_constant) uniform Arguments {
  uint first_task;
  Addresses targets;
  Address keys;
  uint key_stride;
  uint size;
};

void main() {
  Floats key = Floats(row_address(keys, TASK, key_stride));
  for (uint pair = THREAD; pair < size / 2; pair += gl_WorkGroupSize.x) {
    const vec2 values = vec2(limited(key.at[2 * pair], 65504), limited(key.at[2 * pair + 1], 65504));
    OutputWords(targets.at[TASK]).at[pair] = packHalf2x16(values);
  }
}

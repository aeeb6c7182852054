// For the self-test: how many lanes a subgroup's sum really covers.
#version 460
#include "common.glsl"

layout(local_size_x = 64) in;

layout(push_constant) uniform Arguments {
  uint first_task;
  Address counts;
};

// The ones come from memory, or a compiler would answer with the size that it claims.
void main() { OutputFloats(counts).at[THREAD] = subgroupAdd(Floats(counts).at[THREAD]); }

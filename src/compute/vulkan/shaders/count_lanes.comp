// For the self-test: the sum of the values of a thread's subgroup.
#version 460
#include "common.glsl"

layout(local_size_x = 64) in;

layout(push_constant) uniform Arguments {
  uint first_task;
  Address values;
};

void main() { OutputFloats(values).at[THREAD] = subgroupAdd(Floats(values).at[THREAD]); }

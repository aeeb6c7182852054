// What a device can do at best: reading memory, or multiplying bytes in registers.
#version 460
#ifdef COOPERATIVE_MATRICES
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#endif
#include "common.glsl"
#include "dot_bytes.glsl"

const uint kThreads = 256;
const uint kSums = 8;  // that do not wait for each other
layout(local_size_x = kThreads) in;
layout(constant_id = 0) const bool kReads = false;
layout(constant_id = 1) const uint kFragmentRows = 1;
layout(constant_id = 2) const uint kFragmentTokens = 1;
layout(constant_id = 3) const uint kFragmentDepth = 4;

layout(push_constant) uniform Arguments {
  uint first_task;
  WordQuads memory;
  OutputWords result;
  uint rounds;
};

uint read() {
  uvec4 sum = uvec4(0);
  [[unroll]] for (uint i = 0; i < kSums; ++i) sum += memory.at[(TASK * kSums + i) * kThreads + THREAD];
  return sum.x + sum.y + sum.z + sum.w;
}

#ifdef COOPERATIVE_MATRICES
#define Sum coopmat<int, gl_ScopeSubgroup, kFragmentRows, kFragmentTokens, gl_MatrixUseAccumulator>

uint multiply() {
  coopmat<int8_t, gl_ScopeSubgroup, kFragmentRows, kFragmentDepth, gl_MatrixUseA> first;
  coopmat<int8_t, gl_ScopeSubgroup, kFragmentDepth, kFragmentTokens, gl_MatrixUseB> second;
  coopMatLoad(first, memory.at, 0, 2, gl_CooperativeMatrixLayoutRowMajor);
  coopMatLoad(second, memory.at, 64, 2, gl_CooperativeMatrixLayoutColumnMajor);
  Sum sums[kSums];
  [[unroll]] for (uint i = 0; i < kSums; ++i) sums[i] = Sum(int(i));
  for (uint round = 0; round < rounds; ++round) {
    [[unroll]] for (uint i = 0; i < kSums; ++i) sums[i] = coopMatMulAdd(first, second, sums[i]);
  }
  [[unroll]] for (uint i = 1; i < kSums; ++i) sums[0] = sums[0] * sums[i];
  uint total = 0;
  for (int element = 0; element < sums[0].length(); ++element) total += sums[0][element];
  return total;
}
#else
uint multiply() {
  const uvec4 codes = memory.at[THREAD];
  int sums[kSums];
  [[unroll]] for (uint i = 0; i < kSums; ++i) sums[i] = int(i);
  // Each product takes a sum, or a compiler would make it only once.
  for (uint round = 0; round < rounds; ++round) {
    [[unroll]] for (uint i = 0; i < 4 * kSums; ++i) sums[i % kSums] += dot_bytes(codes[i / kSums], sums[i % kSums]);
  }
  [[unroll]] for (uint i = 1; i < kSums; ++i) sums[0] += sums[i];
  return sums[0];
}
#endif

void main() {
  // Almost never true, which a compiler cannot know.
  if ((kReads ? read() : multiply()) == 0x12345678) result.at[0] = 1;
}

// Backend::candidates(). A workgroup takes 32 classes of one row, and eight threads share each class.
#version 460
#include "common.glsl"

const uint kClasses = 32;
const uint kShares = 8;
const uint kBatch = 8;  // whose loads start at once
layout(local_size_x = kClasses * kShares) in;

layout(push_constant) uniform Arguments {
  uint first_task;
  Address logits;
  Address candidates;
  uint logit_stride;
  uint vocabulary;
};

shared uvec4 shared_keys[kClasses * kShares];
shared uvec4 shared_tokens[kClasses * kShares];

// The best first. A value that is not finite beats all, and becomes a NaN.
uvec4 keys = uvec4(0);
uvec4 tokens = uvec4(0);

void consider(uint key, uint token) {
  const bvec4 beats = greaterThan(uvec4(key), keys);
  const bvec4 moves = bvec4(false, beats.xyz);
  keys = mix(mix(keys, uvec4(key), beats), keys.xxyz, moves);
  tokens = mix(mix(tokens, uvec4(token), beats), tokens.xxyz, moves);
}

void main() {
  const uint classes = kClasses * gl_NumWorkGroups.x;
  const uint own_class = kClasses * gl_WorkGroupID.x + THREAD % kClasses;
  const uint step = classes * kShares;
  Floats row = Floats(row_address(logits, TASK, logit_stride));
  for (uint first = own_class + THREAD / kClasses * classes; first < vocabulary; first += kBatch * step) {
    float values[kBatch];
    [[unroll]] for (uint i = 0; i < kBatch; ++i) values[i] = row.at[min(first + i * step, vocabulary - 1)];
    [[unroll]] for (uint i = 0; i < kBatch; ++i) {
      const bool is_finite = (floatBitsToUint(values[i]) & 0x7F800000u) != 0x7F800000u;
      consider(first + i * step >= vocabulary ? 0 : is_finite ? to_ordered(values[i]) : 0xFFFFFFFFu, first + i * step);
    }
  }
  shared_keys[THREAD] = keys;
  shared_tokens[THREAD] = tokens;
  barrier();
  if (THREAD >= kClasses) return;
  for (uint other = THREAD + kClasses; other < kClasses * kShares; other += kClasses) {
    [[unroll]] for (uint i = 0; i < 4; ++i) consider(shared_keys[other][i], shared_tokens[other][i]);
  }
  OutputFloatQuads own = OutputFloatQuads(row_address(candidates, TASK * classes + own_class, 8));
  own.at[0] = vec4(from_ordered(keys.x), from_ordered(keys.y), from_ordered(keys.z), from_ordered(keys.w));
  own.at[1] = vec4(tokens);
}

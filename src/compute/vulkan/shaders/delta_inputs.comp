// What the DeltaNet recurrence needs of one head of one row: its convolved query, key or value. A row of `prepared`
// has the channels, then a decay and a strength for each value head.
#version 460
#include "common.glsl"
#include "arithmetic.glsl"
#include "lanes.glsl"

const uint kThreads = 128;
layout(local_size_x = kThreads) in;
layout(constant_id = 0) const uint kTaps = 4;

layout(push_constant) uniform Arguments {
  uint first_task;
  WordQuads places;  // of each row: the address of its run's history, and its row within the run
  Address mixed;
  Address convolution;
  Address decays;
  Address strengths;
  Floats decay_rates;
  Floats decay_biases;
  Address prepared;
  uint mixed_stride;
  uint convolution_stride;
  uint decay_stride;
  uint strength_stride;
  uint prepared_stride;
  uint key_heads;
  uint key_size;
  uint value_size;
  uint channels;
};

shared float convolved[512];

float convolve(uint channel) {
  const uvec4 place = places.at[TASK];
  precise float sum = 0;
  [[unroll]] for (uint tap = 0; tap < kTaps; ++tap) {
    const uint age = kTaps - 1 - tap;
    const Address row = age <= place.z ? row_address(mixed, TASK - age, mixed_stride)
                                       : row_address(packUint2x32(place.xy), place.z + tap, channels);
    sum = fma(Floats(row).at[channel], Floats(convolution).at[tap * convolution_stride + channel], sum);
  }
  return activate(sum, kSilu);
}

// Vulkan's logarithm is rough near 1, where the slowest decays are.
float softplus(float x) {
  const float grown = exp(x);
  const float series = grown * (1 - grown * (1.0 / 2 - grown * (1.0 / 3 - grown * (1.0 / 4 - grown / 5))));
  return x > 20 ? x : grown < 0.05 ? series : log(1 + grown);
}

void main() {
  const uint head = gl_WorkGroupID.x;  // queries, then keys, then values
  const bool is_value = head >= 2 * key_heads;
  const uint value_head = head - 2 * key_heads;
  const uint size = is_value ? value_size : key_size;
  const uint first = is_value ? 2 * key_heads * key_size + value_head * value_size : head * key_size;

  // First, so that these loads do not wait for the sum.
  const uint gated = is_value ? value_head : 0;
  const float rate = Floats(row_address(decays, TASK, decay_stride)).at[gated] + decay_biases.at[gated];
  const float decay_rate = decay_rates.at[gated];
  const float strength = Floats(row_address(strengths, TASK, strength_stride)).at[gated];

  precise float squares = 0;
  for (uint i = THREAD; i < size; i += kThreads) {
    convolved[i] = convolve(first + i);
    squares = fma(convolved[i], convolved[i], squares);
  }
  precise float factor = inversesqrt(workgroup_sum(squares, kThreads, 0) + 1e-6);
  if (head < key_heads) factor *= inversesqrt(float(key_size));
  OutputFloats row = OutputFloats(row_address(prepared, TASK, prepared_stride));
  for (uint i = THREAD; i < size; i += kThreads) row.at[first + i] = is_value ? convolved[i] : convolved[i] * factor;

  if (!is_value || THREAD != 0) return;
  row.at[channels + 2 * value_head] = exp(decay_rate * softplus(rate));
  row.at[channels + 2 * value_head + 1] = activate(strength, kSigmoid);
}

// Chooses one token's experts. A choice is token * used + rank, which is also its row in the experts' outputs.
//
// Where each choice is a group by itself, `routing` becomes the expert of each. Otherwise it starts with zeros, and ends
// as these words:
//   [1]                the number of groups
//   [experts]          how often each was chosen
//   [experts, tokens]  its choices, in any order: a product gives the same bits wherever a token stands
//   [groups]           where each starts among those
#version 460
#include "common.glsl"

layout(local_size_x = 256) in;
layout(constant_id = 0) const uint kExperts = 1;
layout(constant_id = 1) const uint kUsed = 1;
layout(constant_id = 2) const bool kHasScales = false;
layout(constant_id = 3) const bool kGroups = false;

ARRAY(coherent, Routing, uint, 4);

layout(push_constant) uniform Arguments {
  uint first_task;
  Address logits;
  Address scales;
  OutputFloats weights;
  Routing routing;
  uint logit_stride;
  uint tokens;
  uint group_tokens;
};

const uint kKeyQuads = (kExperts + 3) / 4;
shared uvec4 keys[kKeyQuads];
shared uint chosen[kUsed];

void main() {
  // Every expert gets a rank of its own, whatever the values. The lower index wins a tie, and a NaN wins outright.
  Floats own = Floats(row_address(logits, TASK, logit_stride));
  for (uint expert = THREAD; expert < 4 * kKeyQuads; expert += gl_WorkGroupSize.x) {
    const float logit = own.at[min(expert, kExperts - 1)];
    const uint magnitude = floatBitsToUint(logit) & 0x7FFFFFFFu;
    const uint key = magnitude > 0x7F800000u ? 0xFFFFFFFFu : magnitude == 0 ? 0x80000000u : to_ordered(logit);
    keys[expert / 4][expert % 4] = expert < kExperts ? key : 0;
  }
  barrier();
  for (uint expert = THREAD; expert < kExperts; expert += gl_WorkGroupSize.x) {
    const uint key = keys[expert / 4][expert % 4];
    uint rank = 0;
    for (uint quad = 0; quad < kKeyQuads; ++quad) {
      const uvec4 others = keys[quad];
      [[unroll]] for (uint i = 0; i < 4; ++i) rank += others[i] > key - (4 * quad + i < expert ? 1 : 0) ? 1 : 0;
    }
    if (rank < kUsed) chosen[rank] = expert;
  }
  barrier();

  const float best = own.at[chosen[0]];
  for (uint rank = THREAD; rank < kUsed; rank += gl_WorkGroupSize.x) {
    precise float total = 0;
    for (uint other = 0; other < kUsed; ++other) total += exp(own.at[chosen[other]] - best);
    const uint expert = chosen[rank];
    precise float weight = exp(own.at[expert] - best) / total;
    if (kHasScales) weight *= Floats(scales).at[expert];
    weights.at[TASK * kUsed + rank] = weight;

    if (kGroups) {
      const uint earlier = atomicAdd(routing.at[1 + expert], 1);
      const uint place = expert * tokens + earlier;
      routing.at[1 + kExperts + place] = TASK * kUsed + rank;
      if (earlier % group_tokens == 0) routing.at[1 + kExperts * (1 + tokens) + atomicAdd(routing.at[0], 1)] = place;
    } else {
      routing.at[TASK * kUsed + rank] = expert;
    }
  }
}

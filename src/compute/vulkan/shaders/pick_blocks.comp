// Lists one row's best blocks, ascending. The lowest score that is taken is found exactly, a digit at a time, and among
// the blocks that have it the lower ones win.
#version 460
#include "common.glsl"
#include "block_rows.glsl"

const uint kThreads = 256;  // and values of a digit
layout(local_size_x = kThreads) in;

layout(push_constant) uniform Arguments {
  uint first_task;
  BlockRows rows;
  Address scores;
  Address chosen;  // [rows, wanted]
  uint score_stride;
  uint wanted;
};

shared uint counts[kThreads];
shared uint tied[kThreads];

// No score is negative, so their bits have their order.
uint rank_of(uint block) { return Words(row_address(scores, TASK, score_stride)).at[block] & 0x7FFFFFFFu; }

void main() {
  const uint candidates = rows.at[TASK].candidates;
  uint least = 0;
  uint ties = wanted;  // still to take among the blocks whose digits so far are those of `least`
  for (int shift = 24; shift >= 0; shift -= 8) {
    counts[THREAD] = 0;
    barrier();
    for (uint block = THREAD; block < candidates; block += kThreads) {
      const uint digits = rank_of(block) >> shift;
      if (digits >> 8 == least) atomicAdd(counts[digits & 255], 1);
    }
    barrier();
    uint digit = kThreads - 1;
    for (; digit > 0 && counts[digit] < ties; --digit) ties -= counts[digit];
    least = least << 8 | digit;
    barrier();
  }

  // Each thread lists a stretch of blocks, after those that the threads before it take.
  const uint stretch = (candidates + kThreads - 1) / kThreads;
  const uint first = THREAD * stretch;
  const uint end = min(candidates, first + stretch);
  uint above = 0;
  uint equal = 0;
  for (uint block = first; block < end; ++block) {
    above += rank_of(block) > least ? 1 : 0;
    equal += rank_of(block) == least ? 1 : 0;
  }
  counts[THREAD] = above;
  tied[THREAD] = equal;
  barrier();
  above = 0;
  equal = 0;
  for (uint earlier = 0; earlier < THREAD; ++earlier) {
    above += counts[earlier];
    equal += tied[earlier];
  }
  uint next = above + min(equal, ties);
  for (uint block = first; block < end; ++block) {
    const uint rank = rank_of(block);
    if (rank > least || (rank == least && equal++ < ties))
      OutputFloats(row_address(chosen, TASK, wanted)).at[next++] = float(block);
  }
}

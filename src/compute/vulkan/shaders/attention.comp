// Flash attention of a bundle of queries, which share a key-value head, over one stretch of positions. The result of
// each query is its weighted sum of values, then its peak score and its total weight. merge_stretches() joins them.
//
// In a page, the codes of one head's key or value are a run of bits through 32-bit words, lowest first. Keys are
// [words, slots], since a thread scores one position, and values are [slots, words], since a thread sums four
// dimensions. The f16 scales follow each, as [blocks, slots].
#version 460
#include "common.glsl"
#include "cache_tables.glsl"

const uint kSegmentTokens = 128;
layout(local_size_x = kSegmentTokens) in;
layout(constant_id = 0) const uint kHeadSize = 64;
layout(constant_id = 1) const uint kQueries = 8;
layout(constant_id = 2) const uint kOwnQueries = 1;  // of a thread, as it sums values
layout(constant_id = 3) const uint kKeyBits = 16;
layout(constant_id = 4) const uint kKeyBlock = 32;
layout(constant_id = 5) const bool kKeyCodebook = false;
layout(constant_id = 6) const uint kValueBits = 16;
layout(constant_id = 7) const uint kValueBlock = 32;
layout(constant_id = 8) const bool kValueCodebook = false;
// Loads that a thread has in flight: powers of two, up to 8.
layout(constant_id = 9) const uint kKeyBatch = 8;
layout(constant_id = 10) const uint kValueBatch = 8;
// A task has one row, whose positions, `last_seen` too, count along its chosen blocks and then its tail.
layout(constant_id = 11) const bool kSparse = false;
const uint kQuads = kHeadSize / 4;

struct Task {
  Address pages;  // of the table's entry for page 0, which may lie before the table
  uint first_row;
  uint rows;
  uint slot;  // these two are of the first row
  uint last_seen;
  uint first_segment;
  uint end_segment;
  uint growth;  // of last_seen, from row to row
  uint first_partial;
  uint first_of_tail;
  uint padding;
};
ARRAY(readonly, Tasks, Task, 8);

layout(push_constant) uniform Arguments {
  uint first_task;
  Tasks tasks;
  CacheTables tables;
  Address queries;
  Address partials;  // [any, kHeadSize + 4]
  Address chosen;
  uint chosen_stride;
  uint chosen_blocks;
  uint query_stride;
  uint heads;    // of queries
  uint sharing;  // query heads for each key-value head
  uint window;
  uint head_bytes;
  uint key_bytes;
  float scale;  // for scores in powers of two
};

shared vec4 bundle[kQuads * kQueries];
shared float weights[kSegmentTokens * kQueries];
shared uint peaks[kQueries];
shared float codebooks[32];

// Of the values [4 * quad, 4 * quad + 4), whose words are `stride` apart.
vec4 levels(const uint bits, const bool has_codebook, Words words, const uint stride, uint quad) {
  const uint index = quad * bits / 8;
  const uint shift = quad * bits % 8 * 4;
  uint word = words.at[index * stride];
  if (bits == 16) return vec4(unpackHalf2x16(word), unpackHalf2x16(words.at[(index + 1) * stride]));
  word >>= shift;
  // A word too far is still within the page, since the scales follow.
  if (bits == 3) word |= words.at[(index + 1) * stride] << 1 << 31 - shift;
  vec4 result;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    result[i] = has_codebook ? codebooks[(1 << bits) + bitfieldExtract(word, int(i * bits), int(bits))]
                             : float(bitfieldExtract(int(word), int(i * bits), int(bits)));
  }
  return result;
}

float block_scale(const uint bits, Address part, uint block, uint slot) {
  if (bits == 16) return 1;
  return half_to_float(uint(Halves(part + kHeadSize * bits * kPageTokens / 8).at[block * kPageTokens + slot]));
}

uint first_seen(uint position) { return position + 1 - min(position + 1, window); }

uint slot_at(Task task, uint position) {
  if (!kSparse) return position;
  const uint index = position / kBlockTokens;
  const float block = Floats(row_address(chosen, task.first_row, chosen_stride)).at[min(index, chosen_blocks - 1)];
  return index < chosen_blocks ? uint(block) * kBlockTokens + position % kBlockTokens
                               : task.first_of_tail + position - chosen_blocks * kBlockTokens;
}

void score(Address keys, uint slot, out float scores[kQueries]) {
  precise float sums[kQueries];
  [[unroll]] for (uint query = 0; query < kQueries; ++query) sums[query] = 0;
  [[dont_unroll]] for (uint first = 0; first < kQuads; first += kKeyBatch) {
    // Eight quads fill whole words.
    Words words = Words(keys + 4 * (first / 8 * kKeyBits * kPageTokens + slot));
    const float factor = block_scale(kKeyBits, keys, 4 * first / kKeyBlock, slot);
    [[unroll]] for (uint i = 0; i < kKeyBatch; ++i) {
      const uint quad = (kKeyBatch == 8 ? 0 : first % 8) + i;
      precise vec4 key = levels(kKeyBits, kKeyCodebook, words, kPageTokens, quad) * factor;
      [[unroll]] for (uint query = 0; query < kQueries; ++query) {
        const vec4 own = bundle[(first + i) * kQueries + query];
        sums[query] = fma(own.w, key.w, fma(own.z, key.z, fma(own.y, key.y, fma(own.x, key.x, sums[query]))));
      }
    }
  }
  [[unroll]] for (uint query = 0; query < kQueries; ++query) scores[query] = sums[query] * scale;
}

void main() {
  const Task task = tasks.at[TASK];
  // A head's queries are [rows, sharing]. Where they outnumber a bundle, workgroups along x share them.
  const uint bundles = (sharing + kQueries - 1) / kQueries;
  const uint head = gl_WorkGroupID.x / bundles;
  const uint first_query = gl_WorkGroupID.x % bundles * kQueries;
  const uint query_count = task.rows * sharing - first_query;

  for (uint index = THREAD; index < kQuads * kQueries; index += kSegmentTokens) {
    const uint query = first_query + min(index / kQuads, query_count - 1);
    const Address row = row_address(queries, task.first_row + query / sharing, query_stride);
    bundle[index % kQuads * kQueries + index / kQuads] =
        FloatQuads(row).at[(head * sharing + query % sharing) * kQuads + index % kQuads];
  }
  if (THREAD < kQueries) peaks[THREAD] = to_ordered(kLowest);
  if (THREAD < 32) codebooks[THREAD] = tables.levels[THREAD];

  const uint quad = THREAD % kQuads;
  const uint first_own = THREAD / kQuads * kOwnQueries;
  const bool sums_values = THREAD < kSegmentTokens / kQuads * kQuads && first_own < kQueries;
  precise vec4 sums[kOwnQueries];
  precise float totals[kOwnQueries];
  float own_peaks[kOwnQueries];
  [[unroll]] for (uint own = 0; own < kOwnQueries; ++own) {
    sums[own] = vec4(0);
    totals[own] = 0;
    own_peaks[own] = kLowest;
  }

  for (uint segment = task.first_segment; segment < task.end_segment; ++segment) {
    // Other slots may hold anything, and are never read.
    const uint first = max(segment * kSegmentTokens, kSparse ? 0 : first_seen(task.slot));
    const uint end = min((segment + 1) * kSegmentTokens, task.last_seen + (task.rows - 1) * task.growth + 1);
    const uint position = segment * kSegmentTokens + THREAD;
    barrier();

    const uint stored = slot_at(task, clamp(position, first, end - 1));
    float scores[kQueries];
    score(Addresses(task.pages).at[stored / kPageTokens] + head * head_bytes, stored % kPageTokens, scores);
    bool seen[kQueries];
    [[unroll]] for (uint query = 0; query < kQueries; ++query) {
      const uint row = (first_query + query) / sharing;
      seen[query] = position <= task.last_seen + row * task.growth &&
                    (kSparse ? stored : position) >= first_seen(task.slot + row);
      const uint peak = subgroupMax(to_ordered(seen[query] ? scores[query] : kLowest));
      if (subgroupElect()) atomicMax(peaks[query], peak);
    }
    barrier();
    [[unroll]] for (uint query = 0; query < kQueries; ++query) {
      precise float weight = exp2(scores[query] - from_ordered(peaks[query]));
      weights[THREAD * kQueries + query] = seen[query] ? weight : 0;
    }
    barrier();

    // Not `continue`: only at the end of a block are lanes sure to meet again, as the next barrier needs.
    if (sums_values) {
      [[unroll]] for (uint own = 0; own < kOwnQueries; ++own) {
        const float peak = from_ordered(peaks[first_own + own]);
        precise float factor = peak == own_peaks[own] ? 1 : exp2(own_peaks[own] - peak);
        sums[own] *= factor;
        totals[own] *= factor;
        own_peaks[own] = peak;
      }
      [[dont_unroll]] for (uint batch = first / kValueBatch * kValueBatch; batch < end; batch += kValueBatch) {
        [[unroll]] for (uint i = 0; i < kValueBatch; ++i) {
          const uint at = batch + i;
          const uint source = slot_at(task, clamp(at, first, end - 1));
          const uint page = (kSparse ? source : batch) / kPageTokens;
          const Address values = Addresses(task.pages).at[page] + head * head_bytes + key_bytes;
          const uint slot = source % kPageTokens;
          Words words = Words(values + slot * kHeadSize * kValueBits / 8);
          precise vec4 value = levels(kValueBits, kValueCodebook, words, 1, quad) *
                               block_scale(kValueBits, values, 4 * quad / kValueBlock, slot);
          [[unroll]] for (uint own = 0; own < kOwnQueries; ++own) {
            const float weight = weights[at % kSegmentTokens * kQueries + first_own + own];
            sums[own] = fma(value, vec4(weight), sums[own]);
            totals[own] += weight;
          }
        }
      }
    }
  }

  [[unroll]] for (uint own = 0; own < kOwnQueries; ++own) {
    if (!sums_values || first_own + own >= query_count) continue;
    const uint query = first_query + first_own + own;
    const uint index = task.first_partial + query / sharing * heads + head * sharing + query % sharing;
    OutputFloatQuads partial = OutputFloatQuads(row_address(partials, index, kHeadSize + 4));
    partial.at[quad] = sums[own];
    if (quad == 0) partial.at[kQuads] = vec4(own_peaks[own], totals[own], 0, 0);
  }
}

// Flash attention of a bundle of queries, which share a key-value head, over one stretch of positions. A row step
// joins the stretches, or the bundle's last workgroup to finish does, which spares a barrier.
//
// A thread first scores a tile of positions by queries, and then sums a tile of four dimensions by queries. A score
// runs along the head, and a sum along the positions, so the tiles' shapes change no bit.
//
// In a page, the codes of one head's key or value are a run of bits through 32-bit words, lowest first. Keys are
// [words, slots] and values are [slots, words], so that neighbouring threads read neighbouring words. The f16 scales
// follow each, as [blocks, slots].
#version 460
#include "common.glsl"
#include "cache_tables.glsl"
#include "stretches.glsl"

const uint kSegmentTokens = 128;
const uint kThreads = 256;
layout(local_size_x = kThreads) in;
layout(constant_id = 0) const uint kHeadSize = 64;
layout(constant_id = 1) const uint kQueries = 8;
layout(constant_id = 2) const uint kScoredPositions = 1;  // of a thread: 1 or 4
layout(constant_id = 3) const uint kSummedQueries = 1;    // of a thread
layout(constant_id = 4) const uint kKeyBits = 16;
layout(constant_id = 5) const uint kKeyBlock = 32;
layout(constant_id = 6) const bool kKeyCodebook = false;
layout(constant_id = 7) const uint kValueBits = 16;
layout(constant_id = 8) const uint kValueBlock = 32;
layout(constant_id = 9) const bool kValueCodebook = false;
// Powers of two, whose loads start at once: quads of a key's dimensions, and quads of positions.
layout(constant_id = 10) const uint kKeyBatch = 8;
layout(constant_id = 11) const uint kValueBatch = 2;
// A task has one row, whose positions, `last_seen` too, count along its chosen blocks and then its tail.
layout(constant_id = 12) const bool kSparse = false;
layout(constant_id = 13) const bool kMerges = false;
const uint kQuads = kHeadSize / 4;
const uint kScorers = kSegmentTokens / kScoredPositions;  // of one query
const uint kScoredQueries = kQueries * kScorers / kThreads;
// Queries that do not fit in 32 KiB of shared memory, beside their weights, are left to the cache.
const bool kStagesQueries = kQueries * (kHeadSize + kSegmentTokens) <= 7168;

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
  uint stretch;  // among its bundle's, which have consecutive tasks
  uint stretches;
  uint padding[3];
};
ARRAY(readonly, Tasks, Task, 16);
ARRAY(coherent, Counters, uint, 4);

layout(push_constant) uniform Arguments {
  uint first_task;
  Tasks tasks;
  CacheTables tables;
  Address queries;
  Address partials;  // [any, kHeadSize + 4]
  Address chosen;
  Address outputs;
  Counters finished;  // [rows, workgroups along x], zeros before and after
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

shared vec4 bundle[kStagesQueries ? kQuads * kQueries : 1];
shared vec4 weights[kQueries][kSegmentTokens / 4 + 1];
shared uvec4 places[kSegmentTokens / 4];  // of four positions: the head's share of their page, and the first slot
shared uint peaks[kQueries];
shared float factors[kQueries];  // by which the sums so far shrink
shared float codebooks[32];

Task task;
uint head;
uint first_query;  // a head's queries are [rows, sharing]
uint query_count;

// Four values, from the words that hold them.
vec4 levels(const uint bits, const bool has_codebook, uint word, uint next_word, uint quad) {
  if (bits == 16) return vec4(unpackHalf2x16(word), unpackHalf2x16(next_word));
  const uint shift = quad * bits % 8 * 4;
  word >>= shift;
  if (bits == 3) word |= next_word << 1 << 31 - shift;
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

uint slot_at(uint position) {
  if (!kSparse) return position;
  const uint index = position / kBlockTokens;
  const float block = Floats(row_address(chosen, task.first_row, chosen_stride)).at[min(index, chosen_blocks - 1)];
  return index < chosen_blocks ? uint(block) * kBlockTokens + position % kBlockTokens
                               : task.first_of_tail + position - chosen_blocks * kBlockTokens;
}

// In quads. Past the bundle's end it repeats the last one.
uint query_offset(uint index) {
  const uint query = first_query + min(index, query_count - 1);
  return (task.first_row + query / sharing) * (query_stride / 4) + (head * sharing + query % sharing) * kQuads;
}

// Word `index` of each of the thread's positions. A word too far is still within the page, since the scales follow.
uvec4 key_words(Address first, uint index) {
  if (kScoredPositions == 4) return WordQuads(first).at[index * kPageTokens / 4];
  return uvec4(Words(first).at[index * kPageTokens]);
}

uint query_offsets[kScoredQueries];
vec4 scores[kScoredQueries];

void score(Address keys, uint slot) {
  precise vec4 sums[kScoredQueries];
  [[unroll]] for (uint query = 0; query < kScoredQueries; ++query) sums[query] = vec4(0);
  [[dont_unroll]] for (uint first = 0; first < kQuads; first += kKeyBatch) {
    // Eight quads fill whole words.
    const uint skipped = kKeyBatch >= 8 || kKeyBits >= 8 ? first : first / 8 * 8;
    const Address start = keys + 4 * (skipped * kKeyBits / 8 * kPageTokens + slot);
    uvec4 words[2 * kKeyBatch];
    [[unroll]] for (uint i = 0; i < kKeyBatch; ++i) {
      words[2 * i] = key_words(start, (first - skipped + i) * kKeyBits / 8);
      if (kKeyBits == 16 || kKeyBits == 3) words[2 * i + 1] = key_words(start, (first - skipped + i) * kKeyBits / 8 + 1);
    }
    [[unroll]] for (uint i = 0; i < kKeyBatch; ++i) {
      vec4 own[kScoredQueries];
      [[unroll]] for (uint query = 0; query < kScoredQueries; ++query) {
        own[query] = kStagesQueries ? bundle[query_offsets[query] + first + i]
                                    : FloatQuads(queries + 16 * (query_offsets[query] + first)).at[i];
      }
      [[unroll]] for (uint position = 0; position < kScoredPositions; ++position) {
        precise vec4 key =
            levels(kKeyBits, kKeyCodebook, words[2 * i][position], words[2 * i + 1][position], first - skipped + i);
        if (kKeyBits != 16) key *= block_scale(kKeyBits, keys, 4 * (first + i / 8 * 8) / kKeyBlock, slot + position);
        [[unroll]] for (uint query = 0; query < kScoredQueries; ++query) {
          [[unroll]] for (uint value = 0; value < 4; ++value)
            sums[query][position] = fma(own[query][value], key[value], sums[query][position]);
        }
      }
    }
  }
  [[unroll]] for (uint query = 0; query < kScoredQueries; ++query) {
    sums[query] *= scale;
    scores[query] = sums[query];
  }
}

// Leaves the weights of the positions [first, end), which lie in one segment, and the places of their values.
void weigh(uint first, uint end) {
  const uint index = THREAD % kScorers * kScoredPositions;
  const uint position = first / kSegmentTokens * kSegmentTokens + index;
  const uint first_own = THREAD / kScorers * kScoredQueries;
  // Other pages may not exist, and other slots may hold anything.
  const uint stored = slot_at(clamp(position / 4, first / 4, (end - 1) / 4) * 4) + position % 4;
  const Address page = Addresses(task.pages).at[stored / kPageTokens] + head * head_bytes;
  if (first_own == 0 && index % 4 == 0) places[index / 4] = uvec4(unpackUint2x32(page), stored % kPageTokens, 0);
  score(page, stored % kPageTokens);

  bvec4 seen[kScoredQueries];
  [[unroll]] for (uint query = 0; query < kScoredQueries; ++query) {
    const uint row = (first_query + first_own + query) / sharing;
    uint peak = to_ordered(kLowest);
    [[unroll]] for (uint i = 0; i < kScoredPositions; ++i) {
      seen[query][i] = position + i <= task.last_seen + row * task.growth &&
                       (kSparse ? stored : position) + i >= first_seen(task.slot + row);
      if (seen[query][i]) peak = max(peak, to_ordered(scores[query][i]));
    }
    if (kLanes <= kScorers) peak = subgroupMax(peak);
    if (kLanes > kScorers || THREAD % kLanes == 0) atomicMax(peaks[first_own + query], peak);
  }
  barrier();
  [[unroll]] for (uint query = 0; query < kScoredQueries; ++query) {
    precise vec4 own = mix(vec4(0), exp2(scores[query] - from_ordered(peaks[first_own + query])), seen[query]);
    if (kScoredPositions == 4) weights[first_own + query][index / 4] = own;
    if (kScoredPositions == 1) weights[first_own + query][index / 4][index % 4] = own.x;
  }
}

vec4 sums[kSummedQueries];

void sum_values(uint first, uint end, uint first_own, uint quad) {
  const uint kSlotBytes = kHeadSize * kValueBits / 8;
  [[unroll]] for (uint own = 0; own < kSummedQueries; ++own) {
    precise vec4 shrunk = sums[own] * factors[first_own + own];
    sums[own] = shrunk;
  }
  [[dont_unroll]] for (uint batch = first / 4 / kValueBatch * kValueBatch; 4 * batch < end; batch += kValueBatch) {
    uvec2 words[4 * kValueBatch];
    float scales[4 * kValueBatch];
    [[unroll]] for (uint four = 0; four < kValueBatch; ++four) {
      const uvec4 place = places[batch % (kSegmentTokens / 4) + four];
      const Address values = packUint2x32(place.xy) + key_bytes;
      const Address start = values + place.z * kSlotBytes + quad * kValueBits / 8 * 4;
      [[unroll]] for (uint i = 0; i < 4; ++i) {
        if (kValueBits == 16) {
          words[4 * four + i] = WordPairs(start).at[i * kSlotBytes / 8];
        } else {
          words[4 * four + i].x = Words(start).at[i * kSlotBytes / 4];
          if (kValueBits == 3) words[4 * four + i].y = Words(start).at[i * kSlotBytes / 4 + 1];
        }
        scales[4 * four + i] = block_scale(kValueBits, values, 4 * quad / kValueBlock, place.z + i);
      }
    }
    [[unroll]] for (uint four = 0; four < kValueBatch; ++four) {
      precise mat4 values;
      [[unroll]] for (uint i = 0; i < 4; ++i) {
        const bool is_stored = 4 * (batch + four) + i - first < end - first;
        const uvec2 own = kValueBits != 16 || is_stored ? words[4 * four + i] : uvec2(0);
        values[i] = levels(kValueBits, kValueCodebook, own.x, own.y, quad);
        if (kValueBits != 16) values[i] *= is_stored ? scales[4 * four + i] : 0;
      }
      [[unroll]] for (uint own = 0; own < kSummedQueries; ++own) {
        const vec4 four_weights = weights[first_own + own][batch % (kSegmentTokens / 4) + four];
        precise vec4 sum = sums[own];
        [[unroll]] for (uint i = 0; i < 4; ++i) sum = fma(values[i], vec4(four_weights[i]), sum);
        sums[own] = sum;
      }
    }
  }
}

// Among the heads of the task's rows.
uint head_of(uint index) {
  const uint query = first_query + index;
  return query / sharing * heads + head * sharing + query % sharing;
}

Partial partial_of(uint index) { return Partial(row_address(partials, task.first_partial + head_of(index), kHeadSize + 4)); }

shared bool is_last;

void merge_if_last() {
  memoryBarrierBuffer();
  barrier();
  if (THREAD == 0) {
    const uint counter = task.first_row * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    is_last = atomicAdd(finished.at[counter], 1) == task.stretches - 1;
    if (is_last) atomicExchange(finished.at[counter], 0);
    memoryBarrierBuffer();
  }
  if (THREAD < kQueries) peaks[THREAD] = to_ordered(kLowest);
  barrier();
  if (!is_last) return;
  memoryBarrierBuffer();

  const uint stride = task.rows * heads * (kHeadSize + 4);
  task.first_partial -= task.stretch * task.rows * heads;
  for (uint index = THREAD; index < kQueries * task.stretches; index += kThreads) {
    const Address first = Address(partial_of(min(index % kQueries, query_count - 1)));
    atomicMax(peaks[index % kQueries], to_ordered(Partial(row_address(first, index / kQueries, stride)).at[kQuads].x));
  }
  barrier();
  for (uint quad = 2 * THREAD; quad < query_count * kQuads; quad += 2 * kThreads) {
    const uint query = quad / kQuads;
    const mat2x4 merged = merge_octet(Address(partial_of(query)), stride, task.stretches, kHeadSize, quad % kQuads,
                                      from_ordered(peaks[query]));
    OutputFloatQuads result = OutputFloatQuads(row_address(outputs, task.first_row * heads + head_of(query), kHeadSize));
    result.at[quad % kQuads] = merged[0];
    result.at[quad % kQuads + 1] = merged[1];
  }
}

void main() {
  task = tasks.at[TASK];
  // Where a head's queries outnumber a bundle, workgroups along x share them.
  const uint bundles = (sharing + kQueries - 1) / kQueries;
  head = gl_WorkGroupID.x / bundles;
  first_query = gl_WorkGroupID.x % bundles * kQueries;
  query_count = min(kQueries, task.rows * sharing - first_query);

  for (uint index = THREAD; kStagesQueries && index < kQuads * kQueries; index += kThreads)
    bundle[index] = FloatQuads(queries).at[query_offset(index / kQuads) + index % kQuads];
  [[unroll]] for (uint query = 0; query < kScoredQueries; ++query) {
    const uint index = THREAD / kScorers * kScoredQueries + query;
    query_offsets[query] = kStagesQueries ? index * kQuads : query_offset(index);
  }
  if (THREAD < kQueries) peaks[THREAD] = to_ordered(kLowest);
  if ((kKeyCodebook || kValueCodebook) && THREAD < 32) codebooks[THREAD] = tables.levels[THREAD];

  const uint first_own = THREAD / kQuads * kSummedQueries;
  const bool sums_values = THREAD < kThreads / kQuads * kQuads && first_own < query_count;
  [[unroll]] for (uint own = 0; own < kSummedQueries; ++own) sums[own] = vec4(0);
  // Each of the last threads keeps one query's peak and total.
  const uint kept = kThreads - 1 - THREAD;
  float peak = kLowest;
  precise float total = 0;

  for (uint segment = task.first_segment; segment < task.end_segment; ++segment) {
    const uint first = max(segment * kSegmentTokens, kSparse ? 0 : first_seen(task.slot));
    const uint end = min((segment + 1) * kSegmentTokens, task.last_seen + (task.rows - 1) * task.growth + 1);
    barrier();
    weigh(first, end);
    if (kept < kQueries) {
      const float higher = from_ordered(peaks[kept]);
      precise float factor = higher == peak ? 1 : exp2(peak - higher);
      factors[kept] = factor;
      total *= factor;
      peak = higher;
    }
    barrier();
    // Not `continue`: only at the end of a block are lanes sure to meet again, as the next barrier needs.
    if (sums_values) sum_values(first, end, first_own, THREAD % kQuads);
    if (kept < kQueries) {
      precise vec4 parts = vec4(0);
      for (uint four = 0; four < kSegmentTokens / 4; ++four) parts += weights[kept][four];
      total += (parts.x + parts.y) + (parts.z + parts.w);
    }
  }

  [[unroll]] for (uint own = 0; own < kSummedQueries; ++own)
    if (sums_values && first_own + own < query_count) partial_of(first_own + own).at[THREAD % kQuads] = sums[own];
  if (kept < query_count) partial_of(kept).at[kQuads] = vec4(peak, total, 0, 0);
  if (kMerges) merge_if_last();
}

// Quantised weights times a few tokens. In a round, each thread takes an item: a few units of a row or two. One
// thread for each row and token then adds the items' blocks in order, while the next round's weights arrive.
#version 460
#include "product.glsl"
#include "quantised_inputs.glsl"
#include "dot_bytes.glsl"
#include "integer_format.glsl"

layout(constant_id = 45) const uint kHeldRows = 1;
layout(constant_id = 46) const bool kHasMixedDot = false;  // of signed and unsigned bytes, at full speed
layout(constant_id = 47) const bool kFetchesFirst = true;  // before it makes its own inputs
const uint kItemUnits = kBlockUnits > 4 ? kBlockUnits : 4;
const uint kHeldUnits = kItemUnits;
const uint kHeldScaleUnits = kItemUnits;
#include "integer_weights.glsl"

const uint kItemThreads = kRows / kHeldRows;
const uint kRoundItems = kThreads / kItemThreads;
const uint kPlaces = kRoundItems * kRows;
const uint kMinimumQuads = kHasMinimum ? kItemUnits * kUnitGroups / 4 : 0;
const uint kOwnUnits = (kOwnColumns + 255) / 256 * kSpanUnits;

// shared_bytes() in product_shapes.cpp counts these.
shared float totals[kTokens * kItemBlocks * kPlaces];
shared float scales[kItemBlocks * kPlaces];
shared vec4 minimums[kMinimumQuads * kPlaces + 1];
shared uvec4 own_codes[2 * kOwnUnits + 1];
shared uvec4 own_terms[3 * kOwnUnits / 4 + 1];  // [3, units]
shared float gate_sums[kIsGated ? kThreads : 1];

void quantise_own_inputs() {
  FOR_EACH_OCTET {
    const QuantisedOctet quantised = quantise(OWN_INPUTS, kBlockUnits);
    const uint unit = COLUMN / 32;
    if (COLUMN < columns && THREAD % 2 == 0) own_codes[COLUMN / 16] = quantised.codes;
    if (COLUMN < columns && THREAD % 4 == 0) {
      [[unroll]] for (uint term = 0; term < 3; ++term)
        own_terms[term * kOwnUnits / 4 + unit / 4][unit % 4] = quantised.terms[term];
    }
  }
}

// `token` is where its inputs start, in words.
WordQuads item_span(uint token, uint item) {
  return WordQuads(inputs + (4 * token + item * kItemUnits / kSpanUnits * kSpanBytes));
}

// Sixteen of them.
uvec4 input_codes(uint token, uint item, const uint index) {
  if (kOwnColumns > 0) return own_codes[2 * kItemUnits * item + index];
  return item_span(token, item).at[2 * (item * kItemUnits % kSpanUnits) + index];
}

// Word `term` of a unit's three.
uint input_term(uint token, uint item, const uint term, const uint unit) {
  if (kOwnColumns > 0) return own_terms[term * kOwnUnits / 4 + item * (kItemUnits / 4) + unit / 4][unit % 4];
  const uint first = kFirstScaleWord / 4 + 2 * term + item * kItemUnits % kSpanUnits / 4;
  return item_span(token, item).at[first + unit / 4][unit % 4];
}

void fetch_item(Row row, uint item) {
  const Address first_block = row.panel + item * (kItemBlocks * kBlockBytes);
  fetch_scales(first_block, row.place);
  [[unroll]] for (uint unit = 0; unit < kItemUnits; ++unit) fetch_codes(unit, first_block, row.place, unit);
}

// Of the words [first, end) of a unit, with what the offset of their codes adds taken out.
int dot_group(const uint unit, const uint first, const uint end, uvec4 values[2], int input_sum) {
  // The high nibbles need no shift each, if their sum gets one.
  const bool leaves_nibbles = kHasMixedDot && kCodeBits == 4 && !kHasTable;
  int sum = 0;
  [[unroll]] for (uint i = 1; i < 8; i += 2)
    if (leaves_nibbles) sum += dot_high_nibbles(held_codes[4 * unit + i / 2][held_row], values[i / 4][i % 4]);
  sum = (sum >> 4) - int(kOffset) * input_sum;
  [[unroll]] for (uint i = 0; i < 8; ++i)
    if (i >= first && i < end && (!leaves_nibbles || i % 2 == 0)) sum += dot_bytes(code_word(unit, i), values[i / 4][i % 4]);
  return sum;
}

#define FOR_EACH_HELD_ROW [[unroll]] for (held_row = 0; held_row < kHeldRows; ++held_row)
#define PLACE (THREAD * kHeldRows + held_row)

int whole_totals[kTokens * kHeldRows];
float real_totals[kTokens * kHeldRows];  // where the groups' scales are floats

void add_unit(uint token_inputs, const uint token, uint item, const uint unit) {
  const uint half_sums = kOffset == 0 ? 0 : input_term(token_inputs, item, 2, unit);
  const uvec4 values[] = {input_codes(token_inputs, item, 2 * unit), input_codes(token_inputs, item, 2 * unit + 1)};
  FOR_EACH_HELD_ROW {
    const uint own = token * kHeldRows + held_row;
    [[unroll]] for (uint part = 0; part < kUnitGroups; ++part) {
      const uint group = unit * kUnitGroups + part;
      const int sum = dot_group(unit, 4 * part, 4 * part + 8 / kUnitGroups, values,
                                half_sum(half_sums, part) + (kUnitGroups == 1 ? half_sum(half_sums, 1) : 0));
      precise float real = fma(float(sum), kFloat8Scales ? float_group_scale(group) : 0, real_totals[own]);
      real_totals[own] = real;
      whole_totals[own] += kBlockGroups > 1 ? sum * group_scale(group) : sum;
    }
  }
}

void multiply_item(uint token_inputs[kTokens], uint item) {
  [[unroll]] for (uint block = 0; block < kItemBlocks; ++block) {
    [[unroll]] for (uint own = 0; own < kTokens * kHeldRows; ++own) {
      whole_totals[own] = 0;
      real_totals[own] = 0;
    }
    [[unroll]] for (uint unit = 0; unit < kBlockUnits; ++unit) {
      [[unroll]] for (uint token = 0; token < kTokens; ++token)
        add_unit(token_inputs[token], token, item, block * kBlockUnits + unit);
    }
    FOR_EACH_HELD_ROW {
      scales[block * kPlaces + PLACE] = block_scale(block);
      [[unroll]] for (uint token = 0; token < kTokens; ++token) {
        const uint own = token * kHeldRows + held_row;
        totals[(token * kItemBlocks + block) * kPlaces + PLACE] = kFloat8Scales ? real_totals[own] : float(whole_totals[own]);
      }
    }
  }
  FOR_EACH_HELD_ROW {
    [[unroll]] for (uint quad = 0; quad < kMinimumQuads; ++quad) {
      vec4 four;
      [[unroll]] for (uint i = 0; i < 4; ++i) four[i] = group_minimum(4 * quad + i);
      minimums[quad * kPlaces + PLACE] = four;
    }
  }
}

float add_item(uint token_inputs, uint item, uint place, float so_far) {
  precise float sum = so_far;
  [[unroll]] for (uint block = 0; block < kItemBlocks; ++block) {
    const float input_scale = uintBitsToFloat(input_term(token_inputs, item, 0, block * kBlockUnits));
    precise float next = fma(totals[(THREAD / kRows * kItemBlocks + block) * kPlaces + place],
                             scales[block * kPlaces + place] * input_scale, sum);
    [[unroll]] for (uint i = 0; i < (kHasMinimum ? kBlockGroups : 0); ++i) {
      const uint group = block * kBlockGroups + i;
      precise float negated_sum =
          kUnitGroups == 1 ? uintBitsToFloat(input_term(token_inputs, item, 1, group))
                           : -input_scale * float(half_sum(input_term(token_inputs, item, 2, group / 2), group % 2));
      next = fma(minimums[group / 4 * kPlaces + place][group % 4], negated_sum, next);
    }
    if (block == 0 || item * kItemUnits + block * kBlockUnits < columns / 32) sum = next;
  }
  return sum;
}

void save(Group group, Range range, float sum, vec2 factors) {
  float gate_sum = 0;
  if (kIsGated) {
    gate_sums[THREAD] = sum;
    barrier();
    gate_sum = gate_sums[THREAD ^ kOutputRows];
  }
  const uint row = THREAD % kRows;
  if (THREAD / kRows < group.count && row < range.end - range.first)
    output_row(group, THREAD / kRows).at[range.column + row] = finished(sum, gate_sum, factors);
}

Row find_held_rows(Group group, Range range) {
  const Row row = find_row(group, range, THREAD % kItemThreads * kHeldRows);
  return Row(row.panel, row.place / kHeldRows * kHeldRows);
}

void main() {
  const Group group = find_group();
  if (group.count == 0) return;
  const uint items = (columns / 32 + kItemUnits - 1) / kItemUnits;
  uint tile = TASK * task_tiles;
  Range range = range_of(tile);
  Row row = find_held_rows(group, range);
  const uint own_item = THREAD / kItemThreads;
  if (kFetchesFirst && own_item < items) fetch_item(row, own_item);

  const vec2 factors = matrix_scales(group);
  uint token_inputs[kTokens];
  [[unroll]] for (uint token = 0; token < kTokens; ++token) token_inputs[token] = input_token(group, token) * input_stride;
  const uint added_inputs = input_token(group, THREAD / kRows) * input_stride;
  prepare_levels();
  if (kOwnColumns > 0) {
    make_own_inputs(group);
    quantise_own_inputs();
  }
  if (!kFetchesFirst && own_item < items) fetch_item(row, own_item);

  for (bool goes_on = true; goes_on;) {
    goes_on = ++tile < (TASK + 1) * task_tiles && range.end < rows;
    const Range next_range = range_of(goes_on ? tile : tile - 1);
    const Row next_row = find_held_rows(group, next_range);
    float sum = 0;
    for (uint first = 0; first < items; first += kRoundItems) {
      barrier();
      const uint item = first + own_item;
      if (item < items) multiply_item(token_inputs, item);
      const bool is_last = first + kRoundItems >= items;
      const uint next_item = is_last ? own_item : item + kRoundItems;
      if (is_last) row = next_row;
      if (next_item < (is_last && !goes_on ? 0 : items)) fetch_item(row, next_item);
      barrier();
      const uint count = THREAD < kRows * kTokens ? min(kRoundItems, items - first) : 0;
      [[dont_unroll]] for (uint i = 0; i < count; ++i)
        sum = add_item(added_inputs, first + i, i * kRows + THREAD % kRows, sum);
    }
    save(group, range, sum, factors);
    range = next_range;
  }
}

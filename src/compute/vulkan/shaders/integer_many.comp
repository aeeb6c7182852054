// Quantised weights times many tokens. Four units of a tile's rows and tokens are unpacked into shared memory at a time,
// while the next four arrive. The tile is then multiplied in fragments, which are single values of a thread or
// cooperative matrices of a subgroup.
#version 460
#ifdef COOPERATIVE_MATRICES
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
#endif
#include "product.glsl"
#include "quantised_inputs.glsl"
#include "integer_format.glsl"

const uint kStageUnits = 4;
const uint kHeldRows = 1;
const uint kHeldUnits = kRows * kStageUnits / kThreads;
const uint kHeldScaleUnits = kSpanUnits;
#include "integer_weights.glsl"

layout(constant_id = 45) const uint kFragmentRows = 1;
layout(constant_id = 46) const uint kFragmentTokens = 1;
layout(constant_id = 47) const uint kFragmentDepth = 16;  // the columns of one multiplication
layout(constant_id = 48) const uint kUnrolledUnits = 1;   // at most a block's
// A group of 16 meets a deeper fragment with zeros beside it: a unit is staged as its first half, zeros, its second.
const bool kHasGaps = kFragmentDepth > kGroupValues;

// In pairs of words. An odd number of quads spreads the rows over the banks.
const uint kUnitPairs = kHasGaps ? 6 : 4;
const uint kRowPairs = kStageUnits * kUnitPairs + 2;
const uint kTokenPairs = kStageUnits * 4 + 2;
const uint kFirstToken = kRows * kRowPairs;
const uint kSpanGroups = kSpanUnits * kUnitGroups;
// The terms of a span, for each row and for each token.
const uint kFirstGroupScale = kItemBlocks;
const uint kFirstMinimum = kFirstGroupScale + (kBlockGroups > 1 ? kSpanGroups : 0);
const uint kFirstNegatedSum = kItemBlocks;

// shared_bytes() in product_shapes.cpp counts these.
shared uvec2 staged[kFirstToken + kTokens * kTokenPairs];
shared uint row_terms[(kFirstMinimum + (kHasMinimum ? kSpanGroups : 0)) * kRows];
shared uint token_terms[(kFirstNegatedSum + (kHasMinimum ? kSpanGroups : 0)) * kTokens];

// An owner of fragments has every kRowOwners-th of the rows', so that it has both a row and its gate.
const uint kRowOwners = kRows / kRowFragments / kFragmentRows;
#define FRAGMENT_ROW(i) ((OWNER % kRowOwners + (i) * kRowOwners) * kFragmentRows)
#define FRAGMENT_TOKEN(j) ((OWNER / kRowOwners * kTokenFragments + (j)) * kFragmentTokens)
#define FOR_EACH_ROW [[unroll]] for (uint i = 0; i < kRowFragments; ++i)
#define FOR_EACH_TOKEN [[unroll]] for (uint j = 0; j < kTokenFragments; ++j)
#define AT [j * kRowFragments + i]

#ifdef COOPERATIVE_MATRICES
#include "matrix_fragments.glsl"
#else
#include "scalar_fragments.glsl"
#endif

Integers whole_totals[kRowFragments * kTokenFragments];
Reals real_totals[kRowFragments * kTokenFragments];  // where the groups' scales are floats

const uint kHeldQuads = kTokens * 2 * kStageUnits / kThreads;
uvec4 held_inputs[kHeldQuads];
uint input_offsets[kHeldQuads];  // in quads
// A span has two quads of scales for each token, and two of sums.
const uint kTermQuads = kHasMinimum ? 4 : 2;
const uint kHeldTerms = (kTermQuads * kTokens + kThreads - 1) / kThreads;
uvec4 held_terms[kHeldTerms];
float held_input_scale;  // for the sums of halves

// The first threads take the rows' terms, and the last ones the tokens'.
#define TERM_TOKEN ((kThreads - 1 - THREAD) % kTokens)
#define TERM_QUAD(slot) ((kThreads - 1 - THREAD + (slot) * kThreads) / kTokens)

void fetch_stage(Row row, Address term_inputs, uint stage) {
  const uint first_unit = stage * kStageUnits + THREAD / kRows * kHeldUnits;
  [[unroll]] for (uint slot = 0; slot < kHeldUnits; ++slot) fetch_codes(slot, row.panel, row.place, first_unit + slot);
  const uint span = stage / 2;
  [[unroll]] for (uint slot = 0; slot < kHeldQuads; ++slot)
    held_inputs[slot] = WordQuads(inputs).at[input_offsets[slot] + span * (kSpanBytes / 16) + stage % 2 * 8];
  if (stage % 2 != 0) return;
  if (THREAD < kRows) fetch_scales(row.panel + span * kItemBlocks * kBlockBytes, row.place);
  const Address terms = term_inputs + span * kSpanBytes;
  [[unroll]] for (uint slot = 0; slot < kHeldTerms; ++slot) {
    const uint quad = TERM_QUAD(slot);
    const uint first = quad < 2 ? kFirstScaleWord : kUnitGroups == 1 ? kFirstNegatedSumWord : kFirstHalfSumsWord;
    if (quad < kTermQuads) held_terms[slot] = WordQuads(terms).at[first / 4 + quad % 2];
  }
  if (kHasMinimum && kUnitGroups == 2) held_input_scale = Floats(terms).at[kFirstScaleWord];
}

void stage_row_terms() {
  [[unroll]] for (uint block = 0; block < kItemBlocks; ++block)
    row_terms[block * kRows + THREAD] = floatBitsToUint(block_scale(block));
  [[unroll]] for (uint group = 0; group < kSpanGroups; ++group) {
    if (kBlockGroups > 1) {
      row_terms[(kFirstGroupScale + group) * kRows + THREAD] =
          kFloat8Scales ? floatBitsToUint(float_group_scale(group)) : uint(group_scale(group));
    }
    if (kHasMinimum) row_terms[(kFirstMinimum + group) * kRows + THREAD] = floatBitsToUint(group_minimum(group));
  }
}

void stage_token_terms() {
  [[unroll]] for (uint index = 0; index < 4 * kHeldTerms; ++index) {
    const uint quad = TERM_QUAD(index / 4);
    const uint unit = quad % 2 * 4 + index % 4;
    const uint word = held_terms[index / 4][index % 4];
    if (quad < 2 && unit % kBlockUnits == 0) token_terms[unit / kBlockUnits * kTokens + TERM_TOKEN] = word;
    [[unroll]] for (uint part = 0; part < (kHasMinimum ? kUnitGroups : 0); ++part) {
      precise float of_half = -held_input_scale * float(half_sum(word, part));
      if (quad / 2 == 1) {
        token_terms[(kFirstNegatedSum + unit * kUnitGroups + part) * kTokens + TERM_TOKEN] =
            kUnitGroups == 1 ? word : floatBitsToUint(of_half);
      }
    }
  }
}

void stage_codes() {
  [[unroll]] for (uint slot = 0; slot < kHeldUnits; ++slot) {
    const uint first = THREAD % kRows * kRowPairs + (THREAD / kRows * kHeldUnits + slot) * kUnitPairs;
    [[unroll]] for (uint pair = 0; pair < 4; ++pair)
      staged[first + pair + (kHasGaps ? pair & 2 : 0)] = uvec2(level_word(slot, 2 * pair), level_word(slot, 2 * pair + 1));
  }
  [[unroll]] for (uint slot = 0; slot < kHeldQuads; ++slot) {
    const uint first = kFirstToken + (THREAD + slot * kThreads) / 8 * kTokenPairs + THREAD % 8 * 2;
    staged[first] = held_inputs[slot].xy;
    staged[first + 1] = held_inputs[slot].zw;
  }
}

// `unit` counts within the span.
void add_unit(uint unit) {
  const uint kGroupDepth = 32 / kUnitGroups;
  const uint kDepths = kHasGaps ? 1 : kGroupDepth / kFragmentDepth;
  [[unroll]] for (uint part = 0; part < kUnitGroups; ++part) {
    RowCodes row_codes[kRowFragments * kDepths];
    Integers whole_scales[kRowFragments];
    Reals real_scales[kRowFragments];
    FOR_EACH_ROW {
      const uint first = FRAGMENT_ROW(i) * kRowPairs + unit % kStageUnits * kUnitPairs + 2 * part;
      [[unroll]] for (uint depth = 0; depth < kDepths; ++depth)
        row_codes[i * kDepths + depth] = load_row_codes(first + depth * kFragmentDepth / 8);
      const uint term = (kFirstGroupScale + unit * kUnitGroups + part) * kRows + FRAGMENT_ROW(i);
      if (kFloat8Scales) real_scales[i] = load_row_reals(term);
      if (!kFloat8Scales && kBlockGroups > 1) whole_scales[i] = load_row_integers(term);
    }
    FOR_EACH_TOKEN {
      const uint first = kFirstToken + FRAGMENT_TOKEN(j) * kTokenPairs + unit % kStageUnits * 4 + (kHasGaps ? 0 : 2 * part);
      TokenCodes token_codes[kDepths];
      [[unroll]] for (uint depth = 0; depth < kDepths; ++depth)
        token_codes[depth] = load_token_codes(first + depth * kFragmentDepth / 8);
      FOR_EACH_ROW {
        Integers sum = Integers(0);
        if (kBlockGroups == 1 && kBlockUnits > 1) sum = whole_totals AT;
        [[unroll]] for (uint depth = 0; depth < kDepths; ++depth)
          sum = multiply_add(row_codes[i * kDepths + depth], token_codes[depth], sum);
        if (kFloat8Scales) {
          real_totals AT = fused(Reals(sum), real_scales[i], real_totals AT);
        } else if (kBlockGroups > 1) {
          whole_totals AT = whole_totals AT + sum * whole_scales[i];
        } else {
          whole_totals AT = sum;
        }
      }
    }
  }
}

void clear_totals() {
  FOR_EACH_TOKEN FOR_EACH_ROW {
    whole_totals AT = Integers(0);
    real_totals AT = Reals(0);
  }
}

void add_block(uint block) {
  Reals row_factors[kRowFragments];
  FOR_EACH_ROW row_factors[i] = load_row_reals(block * kRows + FRAGMENT_ROW(i));
  FOR_EACH_TOKEN {
    const Reals token_factor = load_token_reals(block * kTokens + FRAGMENT_TOKEN(j));
    FOR_EACH_ROW {
      if (!kFloat8Scales) real_totals AT = Reals(whole_totals AT);
      sums AT = fused(real_totals AT, rounded_product(row_factors[i], token_factor), sums AT);
    }
  }
  clear_totals();
  [[dont_unroll]] for (uint group = block * kBlockGroups; kHasMinimum && group < (block + 1) * kBlockGroups; ++group) {
    FOR_EACH_ROW row_factors[i] = load_row_reals((kFirstMinimum + group) * kRows + FRAGMENT_ROW(i));
    FOR_EACH_TOKEN {
      const Reals token_factor = load_token_reals((kFirstNegatedSum + group) * kTokens + FRAGMENT_TOKEN(j));
      FOR_EACH_ROW sums AT = fused(row_factors[i], token_factor, sums AT);
    }
  }
}

void main() {
  const Group group = find_group();
  if (group.count == 0) return;
  const Range range = range_of(TASK);
  const Row row = find_row(group, range, THREAD % kRows);
  const Address term_inputs = input_address(group, TERM_TOKEN);
  [[unroll]] for (uint slot = 0; slot < kHeldQuads; ++slot)
    input_offsets[slot] = input_token(group, (THREAD + slot * kThreads) / 8) * (input_stride / 4) + THREAD % 8;
  fetch_stage(row, term_inputs, 0);
  prepare_levels();
  [[unroll]] for (uint slot = 0; slot < (kHasGaps ? 2 * kHeldUnits : 0); ++slot)
    staged[THREAD % kRows * kRowPairs + (THREAD / kRows * kHeldUnits + slot / 2) * kUnitPairs + 2 + slot % 2] = uvec2(0);
  FOR_EACH_TOKEN FOR_EACH_ROW sums AT = Reals(0);
  clear_totals();

  const uint units = columns / 32;
  for (uint stage = 0; stage * kStageUnits < units; ++stage) {
    barrier();
    stage_codes();
    if (stage % 2 == 0 && THREAD < kRows) stage_row_terms();
    if (stage % 2 == 0) stage_token_terms();
    if ((stage + 1) * kStageUnits < units) fetch_stage(row, term_inputs, stage + 1);
    barrier();
    if (FRAGMENT_TOKEN(0) < group.count) {
      const uint end = kBlockUnits >= kStageUnits ? kStageUnits : min(kStageUnits, units - stage * kStageUnits);
      [[dont_unroll]] for (uint first = 0; first < end; first += kUnrolledUnits) {
        const uint unit = stage % 2 * kStageUnits + first;
        [[unroll]] for (uint index = 0; index < kUnrolledUnits; ++index) add_unit(unit + index);
        if (kBlockUnits < kStageUnits && (first + kUnrolledUnits) % kBlockUnits == 0) add_block(unit / kBlockUnits);
      }
      if (kBlockUnits >= kStageUnits && (stage + 1) * kStageUnits % kBlockUnits == 0)
        add_block(stage % 2 * kStageUnits / kBlockUnits);
    }
  }
  save_tile(group, range);
}

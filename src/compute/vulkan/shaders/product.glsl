// What all products share. Here a token is a row of the input, and a row one of the matrix. Workgroups along x take
// groups of tokens, and tasks take rows.
#include "common.glsl"
#include "row_program.glsl"

layout(constant_id = 16) const uint kTokens = 1;  // of a workgroup
layout(constant_id = 17) const uint kRows = 16;   // of a tile
layout(constant_id = 18) const uint kPanelRows = 16;
layout(constant_id = 19) const uint kRouting = 0;  // none, an expert for each choice, or groups of choices
layout(constant_id = 20) const bool kHasRanges = false;
// The second half of a tile is then the same rows of a gate, and the result is up * activation(gate).
layout(constant_id = 21) const bool kIsGated = false;
layout(constant_id = 22) const uint kActivation = 0;
// The workgroup makes its one token's inputs itself, by the row program if it has steps, and holds this many columns.
layout(constant_id = 23) const uint kOwnColumns = 0;
// Of a thread's or a subgroup's share of a tile.
layout(constant_id = 24) const uint kRowFragments = 4;
layout(constant_id = 25) const uint kTokenFragments = 4;
const uint kOutputRows = kIsGated ? kRows / 2 : kRows;

struct Stack {
  Address first_slab;
  Address extras;  // a compact type's grid, each matrix's scale, and each slab's address
};

layout(push_constant) uniform Arguments {
  uint first_task;
  Stack weights;
  Stack gate_weights;
  Address inputs;  // or the steps of the program
  Address outputs;
  Address table;  // the ranges, or what route.comp writes
  uint slab_shift;
  uint panel_bytes;
  uint rows;
  uint columns;
  uint tokens;
  uint input_stride;
  uint output_stride;
  uint experts;
  uint outputs_per_input;
  uint task_tiles;
  uint group_parts;  // workgroups that share a group
  uint scales_offset;  // these two within the extras
  uint slabs_offset;
};

// As in half.h.
float float8_magnitude(uint bits) { return bits < 8 ? float(bits) / 512 : uintBitsToFloat(bits + 8 * 120 << 20); }

// Tokens that meet one matrix.
struct Group {
  uint matrix;
  uint first;
  uint count;
};

uint count_from(uint first, uint end) { return min(kTokens, end - min(end, first)); }

Group find_group() {
  const uint index = gl_WorkGroupID.x;
  if (kRouting == 0) return Group(0, index * kTokens, count_from(index * kTokens, tokens));
  Words words = Words(table);
  if (kRouting == 1) return Group(words.at[index], index, 1);
  if (index / group_parts >= words.at[0]) return Group(0, 0, 0);
  const uint place = words.at[1 + experts * (1 + tokens) + index / group_parts];
  const uint expert = place / tokens;
  const uint skipped = index % group_parts * kTokens;
  return Group(expert, 1 + experts + place + skipped, count_from(place % tokens + skipped, words.at[1 + expert]));
}

// Past the group's end it repeats the last one.
uint output_token(Group group, uint index) {
  const uint place = group.first + min(index, group.count - 1);
  if (kRouting != 2) return place;
  return Words(table).at[place];
}

uint input_token(Group group, uint index) {
  return kRouting == 0 ? output_token(group, index) : output_token(group, index) / outputs_per_input;
}

Address input_address(Group group, uint index) { return row_address(inputs, input_token(group, index), input_stride); }

OutputFloats output_row(Group group, uint index) {
  return OutputFloats(row_address(outputs, output_token(group, index), output_stride));
}

// The rows of a tile that are wanted, and the first one's column of the output.
struct Range {
  uint first;
  uint end;
  uint column;
};

Range range_of(uint tile) {
  if (!kHasRanges) return Range(tile * kOutputRows, min(rows, (tile + 1) * kOutputRows), tile * kOutputRows);
  const uvec4 words = WordQuads(table).at[tile];
  return Range(words.x, words.y, words.z);
}

// Row `index` of a tile. Past the range's end it repeats the last one.
struct Row {
  Address panel;
  uint place;  // within it
};

Row find_row(Group group, Range range, uint index) {
  const bool is_gate = index >= kOutputRows;
  const uint row = min(range.first + index % kOutputRows, range.end - 1);
  const uint panel = group.matrix * ((rows + kPanelRows - 1) / kPanelRows) + row / kPanelRows;
  const uint slab = panel >> slab_shift;
  Address start = is_gate ? gate_weights.first_slab : weights.first_slab;
  if (slab > 0) start = Addresses((is_gate ? gate_weights.extras : weights.extras) + slabs_offset).at[slab];
  return Row(start + (panel - (slab << slab_shift)) * panel_bytes, row % kPanelRows);
}

// Of the matrix, and of its gate.
vec2 matrix_scales(Group group) {
  return vec2(Floats(weights.extras + scales_offset).at[group.matrix],
              Floats(gate_weights.extras + scales_offset).at[group.matrix]);
}

// In the CPU's order.
float finished(float sum, float gate_sum, vec2 scales) {
  precise float result = (kIsGated ? sum * activate(gate_sum * scales.y, kActivation) : sum) * scales.x;
  return result;
}

void begin_program(Step step, const uint code) {}
void end_program(Step step, const uint code) {}
void finish_step(Step step, const uint code, const uint index) {}

// The token's inputs are then the octets of OWN_INPUTS.
void make_own_inputs(Group group) {
  piece_start = 0;
  if (kStepCount > 0) {
    run_program(Steps(inputs), input_token(group, 0), 0);
  } else {
    FOR_EACH_OCTET held[octet] = load_octet(input_address(group, 0), COLUMN, columns, true);
  }
}

#define OWN_INPUTS held[(kStepCount == 0 ? 0 : step_code(kStepCount - 1 & 7) >> 12 & 15) * kOctets + octet]

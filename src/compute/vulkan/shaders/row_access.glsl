// A step may read what other threads wrote in the step before.
ARRAY(coherent, RowFloats, float, 4);
ARRAY(coherent, RowQuads, vec4, 16);
ARRAY(coherent, RowWordQuads, uvec4, 16);

Address target_row(Step step) { return row_address(step.target, TASK, step.target_stride); }
Address source_row(Step step) { return row_address(step.source, TASK, step.source_stride); }

uint piece_start() { return gl_WorkGroupID.x * piece_columns; }
uint piece_end(Step step) { return min(step.columns, piece_start() + piece_columns); }

#define FOR_EACH_QUAD(column) \
  for (uint column = piece_start() + 4 * THREAD; column < piece_end(step); column += 4 * gl_WorkGroupSize.x)

// Four values from `column`, with zeros past the row's end.
vec4 load(Step step, const bool aligned, Address row, uint column) {
  if (aligned) return RowQuads(row).at[column / 4];
  vec4 values = vec4(0);
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (column + i < step.columns) values[i] = RowFloats(row).at[column + i];
  }
  return values;
}

void save(Step step, const bool aligned, uint column, vec4 values) {
  if (aligned) {
    RowQuads(target_row(step)).at[column / 4] = values;
    return;
  }
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (column + i < step.columns) RowFloats(target_row(step)).at[column + i] = values[i];
  }
}

#define SOURCE(column) load(step, aligned, source_row(step), column)
#define TARGET(column) load(step, aligned, target_row(step), column)

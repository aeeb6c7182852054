// Floating-point weights meet unquantised inputs. float_panels.h describes the panels, in which a unit is eight values.
//
// A row is cut into kSlices runs of units. Each is summed by itself, and the slices are then added in order. Both
// shaders keep to that, and so give the same bits.
layout(constant_id = 26) const uint kValueBytes = 4;
layout(constant_id = 27) const bool kIsBfloat = false;
layout(constant_id = 28) const bool kAligned = false;  // the inputs are whole units, which vec4 can reach

const uint kSlices = 32;
#define UNITS ((columns + 7) / 8)
#define SLICE_UNITS ((UNITS + kSlices - 1) / kSlices)

vec4 widen(uvec2 words) {
  if (!kIsBfloat) return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y));
  return uintBitsToFloat(uvec4(words.x << 16, words.x & 0xFFFF0000u, words.y << 16, words.y & 0xFFFF0000u));
}

vec4 widen_bytes(uint word) {
  vec4 values;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const uint bits = word >> 8 * i & 127;
    const uint magnitude = bits == 127 ? 0x7FC00000u : floatBitsToUint(float8_magnitude(bits));
    values[i] = uintBitsToFloat(magnitude | word << 24 - 8 * i & 0x80000000u);
  }
  return values;
}

// A unit as it is stored. Widening it waits for the load.
struct Fetched {
  uvec4 low;
  uvec4 high;
};

Fetched fetch_weights(Row row, uint unit) {
  const uint index = unit * kPanelRows + row.place;
  Fetched fetched = Fetched(uvec4(0), uvec4(0));
  if (kValueBytes == 1) fetched.low.xy = WordPairs(row.panel).at[index];
  if (kValueBytes > 1) fetched.low = WordQuads(row.panel).at[index];
  if (kValueBytes == 4) fetched.high = WordQuads(row.panel).at[UNITS * kPanelRows + index];
  return fetched;
}

mat2x4 widened(Fetched fetched) {
  if (kValueBytes == 1) return mat2x4(widen_bytes(fetched.low.x), widen_bytes(fetched.low.y));
  if (kValueBytes == 2) return mat2x4(widen(fetched.low.xy), widen(fetched.low.zw));
  return mat2x4(uintBitsToFloat(fetched.low), uintBitsToFloat(fetched.high));
}

mat2x4 load_inputs(Address token, uint unit) {
  if (!kAligned) return load_octet(token, 8 * unit, columns, false);
  return mat2x4(FloatQuads(token).at[2 * unit], FloatQuads(token).at[2 * unit + 1]);
}

float accumulate(vec4 row, vec4 token, float so_far) {
  precise float sum = so_far;
  [[unroll]] for (uint i = 0; i < 4; ++i) sum = fma(row[i], token[i], sum);
  return sum;
}

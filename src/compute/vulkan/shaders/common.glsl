// Shaders reach all memory through addresses, so none has a descriptor. Their push constants start with `first_task`:
// a long grid is dispatched in slices along y.
//
// A constant, never a test for 0, tells whether an optional address is there: some drivers load ahead of the branch.
//
// Every sum has a fixed order and is marked precise, so that all variants of a shader give the same bits.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_shuffle : require

// Of the device. Every subgroup is full, and its lanes are consecutive threads.
layout(constant_id = 100) const uint kLanes = 32;
layout(constant_id = 101) const bool kKeepsSmallHalves = false;

#define Address uint64_t
#define THREAD gl_LocalInvocationID.x
#define TASK (first_task + gl_WorkGroupID.y)

#define ARRAY(qualifier, Name, Element, alignment) \
  layout(buffer_reference, std430, buffer_reference_align = alignment) qualifier buffer Name { Element at[]; }

ARRAY(readonly, Halves, uint16_t, 2);
ARRAY(readonly, Words, uint, 4);
ARRAY(readonly, WordPairs, uvec2, 8);
ARRAY(readonly, WordQuads, uvec4, 16);
ARRAY(readonly, Floats, float, 4);
ARRAY(readonly, FloatQuads, vec4, 16);
ARRAY(readonly, Addresses, Address, 8);
ARRAY(writeonly, OutputFloats, float, 4);
ARRAY(writeonly, OutputFloatQuads, vec4, 16);
ARRAY(writeonly, OutputWords, uint, 4);
ARRAY(writeonly, OutputWordQuads, uvec4, 16);

const uint kPageTokens = 32;
const uint kBlockTokens = 4;
const uint kPageBlocks = kPageTokens / kBlockTokens;
const float kLowest = -3e38;

// `stride` is in 32-bit values.
Address row_address(Address first, uint row, uint stride) { return first + 4 * Address(row) * stride; }

// For scales, which are often subnormal. A driver may flush those, unless it has been asked not to.
float half_to_float(uint bits) {
  const float value = unpackHalf2x16(bits).x;
  if (kKeepsSmallHalves) return value;
  const float small = float(bits & 0x3FF) * (1.0 / 16777216);
  return (bits & 0x7C00) != 0 ? value : (bits & 0x8000) != 0 ? -small : small;
}

// Unsigned integers in the order of the floats.
uint to_ordered(float value) {
  const uint bits = floatBitsToUint(value);
  return bits ^ (bits >= 0x80000000u ? 0xFFFFFFFFu : 0x80000000u);
}

float from_ordered(uint key) { return uintBitsToFloat(key ^ (key >= 0x80000000u ? 0x80000000u : 0xFFFFFFFFu)); }

// Unlike clamp(), it keeps a NaN.
float limited(float value, float limit) {
  const uint magnitude = floatBitsToUint(value) & 0x7FFFFFFFu;
  return magnitude > floatBitsToUint(limit) && magnitude <= 0x7F800000u ? sign(value) * limit : value;
}

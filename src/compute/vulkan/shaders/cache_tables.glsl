// As CacheTables in attention.cpp.
layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer CacheTables {
  vec4 signs[2][128];
  float levels[32];  // of a code with `bits` bits, at (1 << bits) + code
};

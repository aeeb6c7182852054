// The dot product of four signed bytes with four others, or with the high nibbles of a word where they stand.
#ifdef DOT_INSTRUCTION
// OpSDot, which Debian's glslc knows by no name.
#extension GL_EXT_spirv_intrinsics : require
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int packed_dot(uint first, uint second, spirv_literal int format);
int dot_bytes(uint first, uint second) { return packed_dot(first, second, 0); }

// OpSUDot.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4452)
int packed_mixed_dot(uint first, uint unsigned_second, spirv_literal int format);
int dot_high_nibbles(uint word, uint values) { return packed_mixed_dot(values, word & 0xF0F0F0F0u, 0); }
#else
int dot_bytes(uint first, uint second) {
  int sum = 0;
  [[unroll]] for (int bit = 0; bit < 32; bit += 8)
    sum += bitfieldExtract(int(first), bit, 8) * bitfieldExtract(int(second), bit, 8);
  return sum;
}

int dot_high_nibbles(uint word, uint values) { return 16 * dot_bytes(word >> 4 & 0x0F0F0F0Fu, values); }
#endif

int add_dots(uvec4 first, uvec4 second, int sum) {
  [[unroll]] for (uint i = 0; i < 4; ++i) sum += dot_bytes(first[i], second[i]);
  return sum;
}

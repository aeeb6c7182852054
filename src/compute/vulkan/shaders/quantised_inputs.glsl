// Inputs of integer products, rounded as the CPU rounds them: to 8 bits, in blocks as long as the weights' blocks. A
// token's inputs are a run of spans. A span has 256 codes, and then three words for each of its eight units of 32:
//
//   [8]  the scale of the unit's block
//   [8]  minus that, times the sum of the unit's codes
//   [8]  the sums of its two halves, in 16 bits each
const uint kSpanUnits = 8;
const uint kSpanBytes = 352;
const uint kFirstScaleWord = 64;
const uint kFirstNegatedSumWord = 72;
const uint kFirstHalfSumsWord = 80;

struct QuantisedOctet {
  uvec4 codes;  // with those of the next thread
  uvec3 terms;  // in the first thread of a unit
};

// The threads hold consecutive octets.
QuantisedOctet quantise(mat2x4 values, const uint block_units) {
  // Magnitudes are compared as integers, so that a NaN wins and reaches the output.
  const uvec4 magnitudes = max(floatBitsToUint(values[0]) & 0x7FFFFFFFu, floatBitsToUint(values[1]) & 0x7FFFFFFFu);
  uint magnitude = max(max(magnitudes.x, magnitudes.y), max(magnitudes.z, magnitudes.w));
  if (4 * block_units == kLanes) {
    magnitude = subgroupMax(magnitude);
  } else {
    [[unroll]] for (uint level = 0; level < 5; ++level)
      if (1 << level < 4 * block_units) magnitude = max(magnitude, exchange(magnitude, 1 << level));
  }
  const float largest = uintBitsToFloat(magnitude);
  const float inverse = largest > 1e-30 ? divide(127, largest) : 0;
  const float scale = divide(largest, 127);

  uvec2 codes;
  int sum = 0;
  [[unroll]] for (uint quad = 0; quad < 2; ++quad) {
    precise vec4 steps = values[quad] * inverse;
    const ivec4 levels = ivec4(roundEven(steps));
    const uvec4 bytes = (uvec4(levels) & 255) << uvec4(0, 8, 16, 24);
    codes[quad] = bytes.x | bytes.y | bytes.z | bytes.w;
    sum += levels.x + levels.y + levels.z + levels.w;
  }
  const int first_half = sum + int(exchange(uint(sum), 1));
  const int second_half = int(exchange(uint(first_half), 2));
  precise float negated_sum = -scale * float(first_half + second_half);
  return QuantisedOctet(uvec4(codes, exchange(codes.x, 1), exchange(codes.y, 1)),
                        uvec3(floatBitsToUint(vec2(scale, negated_sum)), first_half & 0xFFFF | second_half << 16));
}

int half_sum(uint word, const uint second) { return bitfieldExtract(int(word), int(16 * second), 16); }

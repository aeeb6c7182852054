// For integer_many.comp: a fragment is one row and one token, and belongs to a thread.
#include "dot_bytes.glsl"

#define OWNER THREAD
#define Integers int
#define Reals float
#define RowCodes uvec4
#define TokenCodes uvec4

float sums[kRowFragments * kTokenFragments];

uvec4 load_row_codes(uint pair) { return uvec4(staged[pair], staged[pair + 1]); }
uvec4 load_token_codes(uint pair) { return load_row_codes(pair); }
int load_row_integers(uint index) { return int(row_terms[index]); }
float load_row_reals(uint index) { return uintBitsToFloat(row_terms[index]); }
float load_token_reals(uint index) { return uintBitsToFloat(token_terms[index]); }

int multiply_add(uvec4 row, uvec4 token, int sum) { return add_dots(row, token, sum); }

float rounded_product(float first, float second) {
  precise float product = first * second;
  return product;
}

float fused(float first, float second, float addend) {
  precise float sum = fma(first, second, addend);
  return sum;
}

void save_tile(Group group, Range range) {
  const uint kOutputs = kIsGated ? kRowFragments / 2 : kRowFragments;
  const vec2 factors = matrix_scales(group);
  FOR_EACH_TOKEN {
    OutputFloats results = output_row(group, FRAGMENT_TOKEN(j));
    [[unroll]] for (uint i = 0; i < kOutputs; ++i) {
      const float result = finished(sums AT, sums[j * kRowFragments + (i + kOutputs) % kRowFragments], factors);
      if (FRAGMENT_TOKEN(j) < group.count && range.first + FRAGMENT_ROW(i) < range.end)
        results.at[range.column + FRAGMENT_ROW(i)] = result;
    }
  }
}

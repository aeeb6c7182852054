// For integer_many.comp: a fragment is a cooperative matrix, and belongs to a subgroup. Only the driver knows which lane
// has which value, so the terms of rows and of tokens are loaded as matrices too, with a stride of 0.
#define OWNER gl_SubgroupID
#define Integers coopmat<int, gl_ScopeSubgroup, kFragmentRows, kFragmentTokens, gl_MatrixUseAccumulator>
#define Reals coopmat<float, gl_ScopeSubgroup, kFragmentRows, kFragmentTokens, gl_MatrixUseAccumulator>
#define RowCodes coopmat<int8_t, gl_ScopeSubgroup, kFragmentRows, kFragmentDepth, gl_MatrixUseA>
#define TokenCodes coopmat<int8_t, gl_ScopeSubgroup, kFragmentDepth, kFragmentTokens, gl_MatrixUseB>

Reals sums[kRowFragments * kTokenFragments];

#define DEFINE_LOAD(Type, name, array, stride, order)                   \
  Type name(uint index) {                                               \
    Type loaded;                                                        \
    coopMatLoad(loaded, array, index, stride, order);                   \
    return loaded;                                                      \
  }
DEFINE_LOAD(RowCodes, load_row_codes, staged, kRowPairs, gl_CooperativeMatrixLayoutRowMajor)
DEFINE_LOAD(TokenCodes, load_token_codes, staged, kTokenPairs, gl_CooperativeMatrixLayoutColumnMajor)
DEFINE_LOAD(Integers, load_row_integers, row_terms, 0, gl_CooperativeMatrixLayoutColumnMajor)
DEFINE_LOAD(Reals, load_row_reals, row_terms, 0, gl_CooperativeMatrixLayoutColumnMajor)
DEFINE_LOAD(Reals, load_token_reals, token_terms, 0, gl_CooperativeMatrixLayoutRowMajor)

Integers multiply_add(RowCodes row, TokenCodes token, Integers sum) { return coopMatMulAdd(row, token, sum); }

#define FOR_EACH_ELEMENT(matrix) [[unroll]] for (int element = 0; element < matrix.length(); ++element)

Reals rounded_product(Reals first, Reals second) {
  FOR_EACH_ELEMENT(first) {
    precise float product = first[element] * second[element];
    first[element] = product;
  }
  return first;
}

Reals fused(Reals first, Reals second, Reals addend) {
  FOR_EACH_ELEMENT(addend) {
    precise float sum = fma(first[element], second[element], addend[element]);
    addend[element] = sum;
  }
  return addend;
}

// Through shared memory, since the tokens may lie anywhere. It holds one fragment of tokens of each owner at a time.
void save_tile(Group group, Range range) {
  const uint kStride = kRows / 2 + 2;
  const uint kOutputPairs = kOutputRows / 2;
  const vec2 factors = matrix_scales(group);
  FOR_EACH_TOKEN {
    barrier();
    FOR_EACH_ROW {
      coopMatStore(sums AT, staged, OWNER / kRowOwners * kFragmentTokens * kStride + FRAGMENT_ROW(i) / 2, kStride,
                   gl_CooperativeMatrixLayoutColumnMajor);
    }
    barrier();
    for (uint index = THREAD; index < kTokens / kTokenFragments * kOutputPairs; index += kThreads) {
      const uint place = index / kOutputPairs;
      const uint token = (place / kFragmentTokens * kTokenFragments + j) * kFragmentTokens + place % kFragmentTokens;
      const uint first = place * kStride + index % kOutputPairs;
      const vec2 own = uintBitsToFloat(staged[first]);
      const vec2 gates = uintBitsToFloat(staged[first + (kIsGated ? kOutputPairs : 0)]);
      OutputFloats results = output_row(group, token);
      [[unroll]] for (uint i = 0; i < 2; ++i) {
        const uint row = index % kOutputPairs * 2 + i;
        if (token < group.count && range.first + row < range.end)
          results.at[range.column + row] = finished(own[i], gates[i], factors);
      }
    }
  }
}

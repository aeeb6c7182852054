// Joins a query's partial results. Each is its weighted sum of values, then its peak score and its total weight. A
// stretch that the query does not see has the lowest peak, and so adds nothing.
ARRAY(coherent, Partial, vec4, 16);

// The octet that starts at `quad`. `peak` is the highest of all, and `stride` in floats.
mat2x4 merge_octet(Address first, uint stride, uint count, uint head_size, uint quad, float peak) {
  const uint kBatch = 6;  // whose loads start at once
  precise mat2x4 sum = mat2x4(0);
  precise float total = 0;
  for (uint batch = 0; batch < count; batch += kBatch) {
    [[unroll]] for (uint i = 0; i < kBatch; ++i) {
      Partial partial = Partial(row_address(first, min(batch + i, count - 1), stride));
      const vec2 own = partial.at[head_size / 4].xy;
      precise float factor = batch + i >= count ? 0 : own.x == peak ? 1 : exp2(own.x - peak);
      sum[0] = fma(partial.at[quad], vec4(factor), sum[0]);
      sum[1] = fma(partial.at[quad + 1], vec4(factor), sum[1]);
      total = fma(own.y, factor, total);
    }
  }
  sum *= 1 / total;
  return sum;
}

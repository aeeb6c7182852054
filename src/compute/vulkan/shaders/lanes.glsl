// Values pass between the threads of a workgroup. All of them make each call.

shared uint passed_words[kLanes >= 32 ? 1 : 256];

// The value of thread THREAD ^ distance, for a distance below 32.
uint exchange(uint value, const uint distance) {
  if (distance < kLanes) return subgroupShuffleXor(value, distance);
  barrier();
  passed_words[THREAD] = value;
  barrier();
  return passed_words[THREAD ^ distance];
}

float exchange(float value, const uint distance) { return uintBitsToFloat(exchange(floatBitsToUint(value), distance)); }

// Of 32 consecutive threads, or of a smaller power of two. The order is fixed, whatever the subgroups.
float sum_of_threads(float value, const uint count) {
  precise float sum = value;
  [[unroll]] for (uint level = 0; level < 5; ++level)
    if (1 << level < count) sum += exchange(sum, 1 << level);
  return sum;
}

const uint kMostSums = 8;
shared float partial_sums[kMostSums][8];

// All get the same bits. A workgroup uses each `turn` once.
float workgroup_sum(float value, const uint threads, const uint turn) {
  const float own = sum_of_threads(value, 32);
  if (THREAD % 32 == 0) partial_sums[turn][THREAD / 32] = own;
  barrier();
  precise float total = 0;
  [[unroll]] for (uint part = 0; part < threads / 32; ++part) total += partial_sums[turn][part];
  return total;
}

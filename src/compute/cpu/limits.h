#pragma once

namespace weir {

// What this machine can do at best: the first bounds decode, the second prefill.
struct CpuLimits {
  double bytes_per_second;          // read from memory
  double multiply_adds_per_second;  // of 8-bit integers, from registers
};

// Takes a second or two, and 1 GiB of memory.
CpuLimits measure_cpu_limits(int threads);

}  // namespace weir

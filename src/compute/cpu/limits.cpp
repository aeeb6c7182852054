#include "compute/cpu/limits.h"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "base/thread_pool.h"
#include "compute/cpu/kernels.h"
#include "compute/cpu/memory.h"

namespace weir {
namespace {

// The best of several rounds: other processes can only lower a rate.
template <typename Work>
double best_rate(ThreadPool& pool, int tasks, size_t units_per_task, const Work& work) {
  constexpr int kRounds = 20;
  double best = 0;
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    pool.run(tasks, work);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, static_cast<double>(units_per_task) * tasks / elapsed.count());
  }
  return best;
}

}  // namespace

CpuLimits measure_cpu_limits(int threads) {
  constexpr int kPieces = 256;
  // No power of two, which would put all of a piece's streams in the same cache sets.
  constexpr size_t kPieceBytes = 4000 << 10 | 2560;
  constexpr size_t kTaskMultiplyAdds = size_t{1} << 28;
  const cpu::Kernels& kernels = *cpu::supported_kernels().front();
  ThreadPool pool(choose_seats(allowed_cores(), threads));
  const cpu::HostBuffer memory(kPieces * kPieceBytes);
  pool.run(kPieces,
           [&](int piece, int /*thread*/) { std::memset(memory.data() + piece * kPieceBytes, 1, kPieceBytes); });
  double bytes_per_second = 0;
  for (const auto stream : kernels.streams) {
    const auto read = [&](int piece, int /*thread*/) { stream(memory.data() + piece * kPieceBytes, kPieceBytes); };
    bytes_per_second = std::max(bytes_per_second, best_rate(pool, kPieces, kPieceBytes, read));
  }
  const auto multiply = [&](int /*task*/, int /*thread*/) { kernels.multiply_add_in_registers(kTaskMultiplyAdds); };
  return {.bytes_per_second = bytes_per_second,
          .multiply_adds_per_second = best_rate(pool, 16 * threads, kTaskMultiplyAdds, multiply)};
}

}  // namespace weir

#include "base/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <system_error>

#include "base/error.h"

namespace weir {
namespace {

// Longer than the gap between two decode steps, in which one thread samples.
constexpr std::chrono::milliseconds kSpinTime{3};
constexpr int kSpinsPerYield = 256;

// Spins briefly, then offers the core to others: there may be more threads than cores.
template <typename Condition>
bool spin_until(const Condition& condition) {
  for (int spin = 0; spin < kSpinsPerYield; ++spin) {
    if (condition()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");  // `yield` takes no time on most cores
#endif
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

ThreadPool::ThreadPool(int threads) : ThreadPool(std::vector<Seat>(std::max(threads, 0))) {}

ThreadPool::ThreadPool(std::span<const Seat> seats) : size_(static_cast<int>(seats.size())), shares_(seats.size()) {
  if (seats.empty()) throw Error("a thread pool needs at least 1 thread");
  double speeds = 0;
  for (int thread = 0; thread < size_; ++thread) {
    members_.push_back({speeds += seats[thread].speed, neighbours_of(seats, thread)});
    if (seats[thread].speed == seats.front().speed) ++fast_threads_;
  }
  for (Member& member : members_) member.end /= speeds;
  try {
    for (int thread = 1; thread < size_; ++thread) {
      workers_.emplace_back([this, thread, processors = seats[thread].processors] {
        if (!processors.empty()) confine_thread(processors);
        serve(thread);
      });
    }
  } catch (const std::system_error& failure) {
    stop();
    throw Error("cannot start {} threads: {}", size_, failure.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  wake_workers();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::wake_workers() {
  ++alarm_;
  alarm_.notify_all();
}

void ThreadPool::dispatch(int tasks, const void* work, Call call) {
  const std::lock_guard turn(turn_);
  work_ = work;
  call_ = call;
  unfinished_.store(tasks, std::memory_order_relaxed);
  // Slow cores would only delay a run in which no fast one has a second task.
  const bool is_short = tasks <= fast_threads_;
  takers_.store(is_short ? fast_threads_ : size_, std::memory_order_relaxed);
  ++round_;
  for (int thread = 0, first = 0; first < tasks; ++thread) {
    const int end = is_short ? first + 1 : static_cast<int>(std::ceil(members_[thread].end * tasks));
    if (first < end) shares_[thread].left.store({first, end}, std::memory_order_release);
    first = end;
  }
  ++round_;
  if (sleepers_ > 0) wake_workers();
  drain(0);
  while (!spin_until([this] { return unfinished_.load(std::memory_order_acquire) == 0; })) drain(0);
}

void ThreadPool::drain(int thread) {
  std::atomic<Range>& own = shares_[thread].left;
  work_through(own, thread);
  for (Range stolen = steal(thread); stolen.first < stolen.end; stolen = steal(thread)) {
    // A late thread may have stolen from the next run, whose dealer has yet to fill its share or just has.
    const bool is_dealt = round_ % 2 == 0;
    if (const Range left = own; is_dealt && left.first == left.end) {
      own = stolen;
    } else {
      std::atomic<Range> apart = stolen;
      work_through(apart, thread);
    }
    work_through(own, thread);
  }
}

void ThreadPool::work_through(std::atomic<Range>& left, int thread) {
  int finished = 0;
  for (Range range = left; range.first < range.end;) {
    if (!left.compare_exchange_weak(range, {range.first + 1, range.end})) continue;
    call_(work_, range.first++, thread);
    ++finished;
  }
  if (finished > 0) unfinished_.fetch_sub(finished, std::memory_order_release);
}

ThreadPool::Range ThreadPool::steal(int thread) {
  for (const int neighbour : members_[thread].neighbours) {
    std::atomic<Range>& left = shares_[neighbour].left;
    for (Range range = left; range.first < range.end;) {
      const int middle = range.first + (range.end - range.first) / 2;
      if (left.compare_exchange_weak(range, {range.first, middle})) return {middle, range.end};
    }
  }
  return {};
}

void ThreadPool::serve(int thread) {
  auto idle_since = std::chrono::steady_clock::now();
  uint32_t served = 0;
  while (!stopping_) {
    if (spin_until([&] { return round_.load(std::memory_order_relaxed) / 2 != served; })) {
      served = round_ / 2;
      if (thread < takers_.load(std::memory_order_relaxed)) drain(thread);
      idle_since = std::chrono::steady_clock::now();
    } else if (std::chrono::steady_clock::now() - idle_since > kSpinTime) {
      // Either dispatch() sees this sleeper, or the sleeper sees its tasks.
      const uint32_t alarm = alarm_;
      ++sleepers_;
      if (round_ / 2 == served && !stopping_) alarm_.wait(alarm);
      --sleepers_;
      idle_since = std::chrono::steady_clock::now();
    }
  }
}

}  // namespace weir

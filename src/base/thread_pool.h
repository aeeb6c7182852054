// A run deals its tasks to the threads in consecutive shares, by their speed, so a thread reads memory in order and
// touches no shared counter. One that runs out takes half of what a neighbour has left. The run ends when its tasks are
// done, not when every thread has checked in: a thread that is slow or descheduled delays only the task it holds.
// Workers spin between the runs of a step, so that starting one costs no system call, and sleep when none has come for
// a while.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "base/pinned.h"
#include "base/seating.h"

namespace weir {

class ThreadPool : Pinned {
 public:
  // `threads` counts the caller of run().
  explicit ThreadPool(int threads);
  // The first seat is left free for the caller, who is not moved there.
  explicit ThreadPool(std::span<const Seat> seats);
  virtual ~ThreadPool();

  int size() const { return size_; }

  // Calls `work(task, thread)` for every task in [0, tasks), with `thread` in [0, size()), and waits for them all.
  // `work` must not throw. The runs of several callers take turns.
  template <typename Work>
  void run(int tasks, const Work& work) {
    if (tasks <= 1 || size_ == 1) {
      for (int task = 0; task < tasks; ++task) work(task, 0);
      return;
    }
    dispatch(tasks, &work, [](const void* erased, int task, int thread) noexcept {
      (*static_cast<const Work*>(erased))(task, thread);
    });
  }

 protected:
  using Call = void (*)(const void* work, int task, int thread) noexcept;

  // A benchmark stands in for a larger machine through these two.
  virtual void dispatch(int tasks, const void* work, Call call);
  int size_;

 private:
  struct alignas(8) Range {
    int first = 0;
    int end = 0;
  };
  // Its owner takes tasks from the front, and others from the back.
  struct alignas(64) Share {
    std::atomic<Range> left;
  };
  struct Member {
    double end;  // of its share, as a fraction of the tasks
    std::vector<int> neighbours;
  };

  // Returns when no share has a task left.
  void drain(int thread);
  void work_through(std::atomic<Range>& left, int thread);
  // Empty if there is nothing to take.
  Range steal(int thread);
  void serve(int thread);
  void wake_workers();
  void stop();

  std::mutex turn_;
  std::vector<Share> shares_;    // by thread
  std::vector<Member> members_;  // likewise
  int fast_threads_ = 0;         // the first ones

  // Written before the shares are dealt, and read only by a thread that has claimed a task.
  alignas(64) const void* work_ = nullptr;
  Call call_ = nullptr;
  std::atomic<uint32_t> round_ = 0;  // odd while the shares are being dealt
  std::atomic<int> takers_ = 0;      // the first so many threads take part

  alignas(64) std::atomic<int> unfinished_ = 0;
  alignas(64) std::atomic<int> sleepers_ = 0;
  std::atomic<uint32_t> alarm_ = 0;
  std::atomic<bool> stopping_ = false;
  std::vector<std::thread> workers_;
};

}  // namespace weir

#include "base/thread_pool.h"

#include <gtest/gtest.h>

#include <chrono>
#include <latch>

#include "base/error.h"

namespace weir {
namespace {

TEST(ThreadPool, EveryTaskRunsOnceAndIsSeenAfterwards) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    for (int round = 0; round < 2000; ++round) {
      std::vector<int> runs(round % 13);
      pool.run(round % 13, [&](int task, int thread) { runs[task] += thread < threads ? 1 : 2; });
      ASSERT_EQ(runs, std::vector<int>(round % 13, 1));
    }
  }
}

TEST(ThreadPool, SleepingWorkersWakeForWork) {
  ThreadPool pool(3);
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  // No task can end until all three threads hold one.
  std::latch together(3);
  std::vector<int> seen(3);
  pool.run(3, [&](int /*task*/, int thread) {
    together.arrive_and_wait();
    ++seen[thread];
  });
  EXPECT_EQ(seen, (std::vector{1, 1, 1}));
}

TEST(ThreadPool, OthersDoTheShareOfAThreadThatIsHeldUp) {
  constexpr int kTasks = 100;
  for (const int threads : {2, 7}) {
    ThreadPool pool(threads);
    for (const int held : {0, 1, kTasks / 2, kTasks - 1}) {
      std::latch others(kTasks - 1);
      std::vector<int> runs(kTasks);
      pool.run(kTasks, [&](int task, int /*thread*/) {
        ++runs[task];
        task == held ? others.wait() : others.count_down();
      });
      EXPECT_EQ(runs, std::vector<int>(kTasks, 1));
    }
  }
}

TEST(ThreadPool, SharesFollowTheSpeeds) {
  ThreadPool pool(std::vector<Seat>{{.speed = 1}, {.speed = 0.5}, {.speed = 0.5}});
  // Nothing is stolen until every thread holds its first task.
  std::latch together(3);
  std::vector<int> first_tasks(3, -1);
  pool.run(40, [&](int task, int thread) {
    if (first_tasks[thread] >= 0) return;
    first_tasks[thread] = task;
    together.arrive_and_wait();
  });
  EXPECT_EQ(first_tasks, (std::vector{0, 20, 30}));
}

TEST(ThreadPool, SlowCoresStayOutOfAShortRun) {
  ThreadPool pool(std::vector<Seat>{{}, {}, {.speed = 0.6}, {.speed = 0.6}});
  std::atomic<int> by_slow_cores = 0;
  for (int round = 0; round < 200; ++round) {
    pool.run(2, [&](int /*task*/, int thread) {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
      if (thread >= 2) ++by_slow_cores;
    });
  }
  EXPECT_EQ(by_slow_cores, 0);
}

TEST(ThreadPool, AWorkerStaysInItsGroupAndTheCallerWhereItWas) {
  const std::vector<Core> cores = allowed_cores();
  ThreadPool pool(std::vector<Seat>{{cores.front().processors}, {cores.back().processors}});
  std::latch together(2);
  std::vector<Core> seen[2];
  pool.run(2, [&](int /*task*/, int thread) {
    together.arrive_and_wait();
    seen[thread] = allowed_cores();
  });
  EXPECT_EQ(seen[0].size(), cores.size());
  ASSERT_EQ(seen[1].size(), 1);
  EXPECT_EQ(seen[1][0].processors, cores.back().processors);
}

TEST(ThreadPool, NeedsAThread) { EXPECT_THROW(ThreadPool(0), Error); }

}  // namespace
}  // namespace weir

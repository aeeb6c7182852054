// Projects a model's speed onto more cores than this machine has.
//
//   core_bench MODEL [DEPTH]
//
// The work is divided as for that many threads, but one thread does it all, and times each task and the stretches
// between them. Each task then goes to the first simulated core that is free. Each core is
// taken to be as fast as this one, so the projection leaves out the limit that memory puts on many cores together.
#include <future>
#include <queue>
#include <random>

#include "base/os/resources.h"
#include "base/thread_pool.h"
#include "compute/cpu/cpu_backend.h"
#include "compute/cpu/kernels.h"
#include "engine/scheduling/scheduler.h"
#include "models/families.h"
#include "timing.h"

namespace weir {
namespace {

constexpr int kRounds = 3;
constexpr int kDecodedTokens = 16;
constexpr int kChunk = 512;

// Sums over runs of the pool.
struct Account {
  double task_seconds = 0;
  double projected_seconds = 0;
  double inside_seconds = 0;  // the tasks and their simulation
  int runs = 0;
};

class RehearsingPool final : public ThreadPool {
 public:
  RehearsingPool() : ThreadPool(1) {}

  void pretend(int cores) { size_ = cores; }

  Account account;

 private:
  void dispatch(int tasks, const void* work, Call call) override {
    account.inside_seconds += timed([&] {
      std::priority_queue free_at{std::greater<>(), std::vector<double>(size_)};
      std::vector<std::chrono::steady_clock::time_point> times(tasks + 1);
      for (int task = 0; task <= tasks; ++task) {
        times[task] = std::chrono::steady_clock::now();
        if (task < tasks) call(work, task, 0);
      }
      double end = 0;
      for (int task = 0; task < tasks; ++task) {
        const double taken = std::chrono::duration<double>(times[task + 1] - times[task]).count();
        const double done = free_at.top() + taken;
        free_at.pop();
        free_at.push(done);
        end = std::max(end, done);
        account.task_seconds += taken;
      }
      account.projected_seconds += end;
      ++account.runs;
    });
  }
};

struct Phase {
  double serial_seconds = 0;  // outside the rehearsed runs
  Account account;

  double seconds() const { return serial_seconds + account.task_seconds; }
};

struct Phases {
  Phase prefill;
  Phase decode;
};

class Subject {
 public:
  Subject(const Checkpoint& checkpoint, std::shared_ptr<ThreadPool> pool, int depth)
      : depth_(depth),
        backend_(make_cpu_backend(std::move(pool))),
        model_(load_model(checkpoint, *backend_)),
        scheduler_(*backend_, *model_,
                   {.workload = {.context = 2 * depth + kChunk, .chunk = kChunk}, .request_context = 2 * depth}) {}

  // Empties `account` as each phase ends.
  Phases run(Account& account) {
    Request request{.max_tokens = 1 + kDecodedTokens, .sampling = {.top_k = 40, .seed = 1}, .ignore_eos = true};
    for (int index = 0; index < depth_; ++index)
      request.prompt.tokens.push_back(static_cast<Token>(random_() % model_->facts().vocabulary));
    Phases phases;
    account = {};
    auto start = std::chrono::steady_clock::now();
    int tokens = 0;
    const auto on_token = [&](const GeneratedToken&) {
      if (tokens++ % kDecodedTokens != 0) return true;
      const auto now = std::chrono::steady_clock::now();
      Phase& phase = tokens == 1 ? phases.prefill : phases.decode;
      phase.serial_seconds =
          std::chrono::duration<double>(now - std::exchange(start, now)).count() - account.inside_seconds;
      phase.account = std::exchange(account, {});
      return true;
    };
    std::promise<std::exception_ptr> failure;
    scheduler_.submit(request,
                      {.on_token = on_token, .on_finish = [&](const Outcome& end) { failure.set_value(end.error); }});
    if (const std::exception_ptr error = failure.get_future().get()) std::rethrow_exception(error);
    scheduler_.wait_until_idle();
    return phases;
  }

 private:
  int depth_;
  std::mt19937 random_{1};
  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Model> model_;
  Scheduler scheduler_;
};

// What it takes to start a run on the real threads and to learn of its end.
double measure_run_seconds(ThreadPool& pool) {
  constexpr int kRuns = 1000;
  constexpr auto kTask = std::chrono::microseconds(20);
  const auto busy = [&](int /*task*/, int /*thread*/) {
    for (const auto end = std::chrono::steady_clock::now() + kTask; std::chrono::steady_clock::now() < end;) {
    }
  };
  std::vector<double> seconds(kRuns);
  for (double& taken : seconds) taken = timed([&] { pool.run(pool.size(), busy); });
  return median(seconds) - std::chrono::duration<double>(kTask).count();
}

// The most that decoding could gain on the real threads.
double measure_memory_gain(ThreadPool& pool) {
  constexpr int kPieces = 128;
  constexpr size_t kPieceBytes = size_t{4} << 20;
  const std::vector<std::byte> memory(kPieces * kPieceBytes, std::byte{1});
  const auto read = [&](int piece, int /*thread*/) {
    cpu::supported_kernels().front()->streams[0](&memory[piece * kPieceBytes], kPieceBytes);
  };
  ThreadPool alone(1);
  std::vector<double> gains(31);
  for (double& gain : gains) gain = timed([&] { alone.run(kPieces, read); }) / timed([&] { pool.run(kPieces, read); });
  return median(gains);
}

void bench_cores(const Checkpoint& checkpoint, int depth) {
  const auto rehearsing = std::make_shared<RehearsingPool>();
  const auto real = std::make_shared<ThreadPool>(choose_seats(allowed_cores(), usable_cores()));
  Subject rehearsed(checkpoint, rehearsing, depth);
  Subject measured(checkpoint, real, depth);
  const double run_seconds = measure_run_seconds(*real);
  fmt::print("a run of the pool costs {:.1f} microseconds; gains are over one core\n", 1e6 * run_seconds);
  fmt::print("memory gives {} cores {:.2f} times what it gives one\n", real->size(), measure_memory_gain(*real));
  fmt::print("{:>5} {:>10} {:>13} {:>12} {:>15} {:>14}\n", "cores", "", "prefill gain", "decode gain", "prefill serial",
             "decode serial");

  Account& account = rehearsing->account;
  rehearsed.run(account);
  measured.run(account);
  std::vector<double> prefill_gains;
  std::vector<double> decode_gains;
  for (int round = 0; round < kRounds; ++round) {
    const Phases one = rehearsed.run(account);
    const Phases all = measured.run(account);
    prefill_gains.push_back(one.prefill.seconds() / all.prefill.seconds());
    decode_gains.push_back(one.decode.seconds() / all.decode.seconds());
  }
  fmt::print("{:>5} {:>10} {:>13.2f} {:>12.2f}\n", real->size(), "measured", median(prefill_gains),
             median(decode_gains));

  const auto gain = [&](const Phase& phase) {
    return phase.seconds() /
           (phase.serial_seconds + phase.account.projected_seconds + phase.account.runs * run_seconds);
  };
  const auto serial = [](const Phase& phase) { return 100 * phase.serial_seconds / phase.seconds(); };
  for (const int cores : {real->size(), 8, 16, 32}) {
    rehearsing->pretend(cores);
    const auto [prefill, decode] = rehearsed.run(account);
    fmt::print("{:>5} {:>10} {:>13.2f} {:>12.2f} {:>14.1f}% {:>13.1f}%\n", cores, "projected", gain(prefill),
               gain(decode), serial(prefill), serial(decode));
  }
}

}  // namespace
}  // namespace weir

int main(int count, char** arguments) {
  try {
    if (count < 2 || count > 3) throw weir::Error("usage: core_bench MODEL [DEPTH]");
    const int depth = count == 3 ? std::stoi(arguments[2]) : weir::kChunk;
    if (depth < 32) throw weir::Error("the depth must be at least 32");
    weir::bench_cores(weir::read_checkpoint(arguments[1], weir::families()), depth);
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}

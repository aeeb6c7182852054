// Continuous batching on one thread, the only one that touches the back end, the model and the state.
//
// - The running jobs' tokens never add up to more than the pool's, and the pool is sized for that, so no step is
//   refused. A job is admitted when it fits. When replies outgrow the pool, a young job gives up its state and waits
//   at the head of the queue; the oldest always fits alone, so every job ends. turn_taking.h has the order.
// - No job keeps the thread waiting while another could use it. One whose mask is late, or whose reader is, stalls: it
//   is left out of the steps, and soon gives its place to any job that waits.
// - Snapshots share the pool, and are evicted when a step needs their room.
// - A step holds a token of each job that is decoding. Prompts share the rest evenly; while anything decodes,
//   pacing.h limits their part.
// - A prompt waits until the media of its next step is encoded. That work takes the place of the prompts' part in every
//   other step.
// - Drafts take what is left of a step's rows and of the pool's tokens, so they never make a step fail or a job wait.
// - A job gets its state in resume() and gives it to the cache in release(), and nowhere else.
// - A step that runs out of memory fails its largest job, and frees the snapshots. A lost device fails every job for
//   good.
// - Sampling runs across the back end's threads, a row of each job at a time. Listeners are called on this thread.
// - Jobs share state only within a CacheScope.
// - Replays run only while there is no job, in short steps.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <limits>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "base/pinned.h"
#include "engine/drafting/speculation.h"
#include "engine/request.h"
#include "engine/sampling/logits.h"
#include "engine/scheduling/job.h"
#include "engine/scheduling/media_encoder.h"
#include "engine/scheduling/pacing.h"
#include "engine/scheduling/turn_taking.h"
#include "models/model.h"
#include "state/state_cache.h"
#include "state/state_pool.h"

namespace weir {

// The most rows of logits that exist at once.
inline constexpr int kLogitRows = 32;

// Few, because a request may have to wait for the step.
inline constexpr int kReplayRows = 32;

struct SchedulerOptions {
  Workload workload;
  int request_context = 0;  // the most tokens of one request; at most workload.context
  // If this is less than workload.chunk, a step goes beyond it only for a span that sees itself.
  int usual_chunk = std::numeric_limits<int>::max();
  int queue = 0;
  std::vector<Token> stop_tokens;
  std::vector<Token> suppressed_tokens;  // within the model's vocabulary
  CacheOptions cache;
  size_t spare_bytes = 0;                         // of the pool, beyond what the workload needs
  size_t disk_bytes_per_step = size_t{32} << 20;  // what is read of snapshots between two steps
  bool log_misses = false;
  // A place is dear to get back, so a job keeps it through a stall of this length.
  std::chrono::milliseconds stall_patience = std::chrono::seconds(1);
  double longest_stream_wait = 1;  // in seconds, for prompts in the same step
  SpeculationOptions speculation;
  EncoderOptions encoder;
  // Called once, on the scheduler's thread, before the jobs fail.
  std::function<void(const DeviceLostError&)> on_device_lost;
  // Throws if the weights may have changed. It is called between computing anything and using it.
  std::function<void()> check_weights = [] {};
};

// The public methods are Engine's.
class Scheduler : Pinned {
 public:
  Scheduler(Backend& backend, const Model& model, SchedulerOptions options);
  ~Scheduler();

  Activity activity();
  void validate(const Request& request) const;
  Ticket submit(Request request, Listener listener);
  void replay(Replay replay);
  void wait_until_idle();
  std::vector<ParkedSnapshot> park();

 private:
  void stop();
  void run();
  // Waits until there may be something to do. False once the scheduler is stopping.
  bool collect_submissions();
  void take_turn();
  void catch_up();
  void retire(Jobs& jobs, bool all);
  int running_tokens() const;
  void preempt();
  void displace(Jobs::iterator job);
  void admit();
  void resume_admitted();
  // Whether another job is on its way to a prefix that this one shares. That job is asked to keep a snapshot there.
  bool follows_another(const Job& job);
  void resume(Job& job);
  void release(Job& job);
  // Null unless the job waits for it.
  const MediaSpan* awaited_media(const Job& job) const;
  bool can_step(const Job& job) const;
  void encode_media();
  // The jobs of the next step, and what each adds.
  std::vector<std::pair<Job*, Extension>> plan_step();
  Step reserve(std::span<Extension> extensions);
  void step();
  // Row i of `hidden` belongs to owners[i]. Returns the time that the jobs took.
  std::chrono::duration<double> deliver_logits(const Tensor& hidden, const std::vector<Job*>& owners);
  void deliver_round(const Tensor& logits, std::span<Job* const> owners, std::span<const int> rows);
  void await_mask(const Job& job);
  void step_replay();
  // Hands what the newest replay has computed to the cache.
  void pause_replay();
  // Call it in a handler, once the failed step is gone. Returns whether memory ran out.
  bool react_to_failure();
  void fail_everything();

  Backend& backend_;
  const Model& model_;
  const SchedulerOptions options_;
  const int usual_rows_ = std::min(options_.usual_chunk, options_.workload.chunk);

  // Rung by whatever may give the thread something to do, its own progress included.
  const std::shared_ptr<Doorbell> doorbell_ = std::make_shared<Doorbell>();
  MaskWorkshop masks_;

  std::mutex mutex_;  // guards the next six
  Activity activity_;
  Jobs submitted_;
  std::vector<Replay> submitted_replays_;
  int unfinished_ = 0;
  bool idle_ = true;
  bool stopping_ = false;
  std::condition_variable became_idle_;

  // The thread's own. The running jobs are in the order of admission.
  StatePool pool_;
  StateCache cache_;
  std::vector<Logits> logits_;     // one for each job that samples at once
  std::vector<float> candidates_;  // of the rows that are being delivered, if they all take them
  Speculation speculation_;
  Pacing pacing_;
  MediaEncoder encoder_;
  bool has_encoded_ = false;  // in this turn
  Jobs running_;
  Jobs waiting_;
  std::deque<Replay> replays_;         // the newest, which runs first, is the last
  std::optional<Sequence> replayed_;   // of the newest, while it runs
  Job::Clock::time_point look_again_;  // even if nobody rings
  int64_t preemptions_ = 0;
  std::exception_ptr device_loss_;

  std::thread thread_;
};

}  // namespace weir

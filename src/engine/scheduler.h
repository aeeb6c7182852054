// Continuous batching on one thread, the only one that touches the back end, the model and the state.
//
// - The running jobs' tokens never add up to more than the pool's, and the pool is sized for that, so no step is
//   refused. A job is admitted when it fits. When replies outgrow the pool, the youngest job gives up its state and
//   waits at the head of the queue; the oldest always fits alone, so every job ends.
// - A step holds a token of each job that is decoding, and fills up with prompts, the oldest first.
// - A job gets its state in admit() and gives it up in release(), and nowhere else.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "engine/job.h"
#include "engine/logits.h"
#include "engine/request.h"
#include "models/model.h"
#include "state/state_pool.h"

namespace weir {

// The most rows of logits that exist at once.
inline constexpr int kLogitRows = 32;

struct SchedulerOptions {
  Workload workload;
  int request_context = 0;  // the most tokens of one request; at most workload.context
  int queue = 0;
  std::vector<Token> stop_tokens;
  std::vector<Token> suppressed_tokens;  // within the model's vocabulary
};

// The public methods are Engine's.
class Scheduler {
 public:
  Scheduler(Backend& backend, const Model& model, SchedulerOptions options);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  void validate(const Request& request) const;
  Ticket submit(Request request, Listener listener);

 private:
  using Jobs = std::list<Job>;  // a job keeps its address as it moves from list to list

  void run();
  // Waits while there is nothing to do. False once the scheduler is stopping.
  bool collect_submissions();
  void retire(Jobs& jobs, bool all);
  int running_tokens() const;
  void preempt();
  void admit();
  static void release(Job& job);
  void step();
  // Row i of `hidden` belongs to owners[i].
  void deliver_logits(const Tensor& hidden, const std::vector<Job*>& owners);

  Backend& backend_;
  const Model& model_;
  const SchedulerOptions options_;

  // The thread's own. Both lists are in the order of submission, and the running jobs are the older ones.
  StatePool pool_;
  Logits logits_;
  Jobs running_;
  Jobs waiting_;

  std::mutex mutex_;  // guards the next three
  Jobs submitted_;
  int unfinished_ = 0;
  bool stopping_ = false;
  std::condition_variable wake_;

  std::thread thread_;
};

}  // namespace weir

// One request's progress. Everything but `sequence` survives pre-emption, so a job that has lost its state, or that
// starts from some other prefix of its tokens, simply feeds what the sequence lacks and carries on.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/consumers/consumer.h"
#include "engine/drafting/draft_planner.h"
#include "engine/request.h"
#include "engine/scheduling/reuse.h"
#include "state/disk_store.h"
#include "state/sequence.h"
#include "state/state_pool.h"

namespace weir {

// A job's guesses in the step in progress.
struct Draft {
  std::vector<Token> tokens;
  int accepted = 0;
  bool refuted = false;
};

class Job {
 public:
  using Clock = std::chrono::steady_clock;

  // `request` is valid, and its max_tokens clamped. `stop_tokens` are the model's. `masks` outlives the job.
  Job(Request request, Listener listener, std::span<const Token> stop_tokens, MaskWorkshop& masks);

  Ticket ticket(std::shared_ptr<Doorbell> scheduler) const { return {cancelled_, std::move(scheduler)}; }
  RequestGroup& group() const { return *group_; }
  bool is_over() const { return reason_ || cancelled_->load(); }

  // The tokens so far, which bounds the length of the sequence after the next step, but for a draft.
  int length() const { return rows_.size(); }
  int generated() const { return length() - prompt_length_; }
  int remaining() const { return max_tokens_ - generated(); }
  // The tokens that the model has yet to see.
  int pending() const;
  // The prompt, then the reply so far.
  const Prompt& rows() const { return rows_; }
  std::span<const Token> tokens() const { return rows_.tokens; }
  RowKeys keys() const { return keys_; }
  // Those before the first row whose logits are still wanted.
  RowKeys reusable_keys() const { return keys().first(reuses_cache() ? rows_.uncut_rows(0, first_wanted(), 0) : 0); }
  // One that has asked for no cache may still go on from its own state.
  bool reuses_cache() const { return reuses_cache_ || cached_tokens_; }
  std::span<const int> boundaries() const { return boundaries_; }
  const CacheScope& scope() const { return scope_; }
  bool is_scoring() const { return first_wanted() < prompt_length_ - 1; }
  bool is_decoding() const { return first_token_ && pending() == 1; }
  bool has_failed() const { return reason_ == FinishReason::error; }
  RunningRequest status() const;

  // Call it between steps. It samples the logits that were held for a mask, if that has come, and notes whether the job
  // is stalled: whether it still holds logits, or its group is paused. A stalled job takes no steps.
  void catch_up(Clock::time_point now, Clock::duration patience);
  bool is_stalled() const { return is_stalled_; }
  // Since its admission it has stalled for longer than it has run, by the patience or more.
  bool has_stalled_too_long() const { return is_stalled_ && patience_left_ <= Clock::duration::zero(); }
  Clock::duration patience_left() const { return patience_left_; }
  bool holds_logits() const { return held_logits_.has_value(); }

  // Call it whenever the job is admitted. One that needs nothing from the model is then over.
  void start();
  // An admitted job takes steps once it has resumed, and until it is suspended.
  bool has_state() const { return has_state_; }
  void resume(Sequence state);
  Sequence suspend();
  // The next rows to feed: its `share`, or for a span's sake up to `most`, or none.
  Extension extension(int share, int most);
  // For a job that is decoding: its newest token, and places for `count` guesses.
  Extension drafted_extension(int count);
  // False for the rows after a wrong guess or a late mask.
  bool wants_logits() const { return !is_over() && !draft.refuted && !holds_logits(); }
  bool has_guesses_left() const { return draft.accepted < std::ssize(draft.tokens); }
  // False if the next row needs a mask that is not ready by then.
  bool await_mask(std::chrono::microseconds patience) const;
  // As those of Consumer, for a job that wants logits.
  bool takes_candidates() const { return consumers_.front()->takes_candidates(); }
  bool is_settled_by(Logits& candidates) const { return consumers_.front()->is_settled_by(candidates); }
  // The logits of each wanted row go through these three, in turn. The first holds those whose mask is not ready, and
  // is then false. The second may change them, and may run on any thread. A failure ends the job.
  bool is_ready_for(const Logits& logits);
  void digest(Logits& logits);
  void deliver();
  void end_draft();

  void fail(std::exception_ptr error);
  // Tells the listener. The job counts as cancelled unless it has ended otherwise.
  void finish();

  Sequence sequence;
  std::optional<Restoration> restoration;  // before it resumes
  SnapshotPlan snapshots;
  Tensor hidden;  // the row whose logits it took last
  Draft draft;
  std::vector<Acceptance> acceptance;  // by drafter

 private:
  int first_wanted() const { return consumers_.empty() ? length() - 1 : consumers_.front()->next_row(); }
  Progress progress(int processed) const;
  void report_progress(int processed);
  void accept(Token token);
  void report();

  Prompt rows_;
  std::vector<RowKey> keys_;
  std::vector<Token> drafted_rows_;  // what drafted_extension() refers to
  int drafted_tokens_ = 0;
  int accepted_tokens_ = 0;
  int prompt_length_;
  std::vector<int> boundaries_;
  CacheScope scope_;
  bool reuses_cache_;
  int reported_tokens_ = -1;  // of the prompt
  std::optional<int> cached_tokens_;
  bool has_state_ = false;
  int max_tokens_;
  std::deque<std::unique_ptr<Consumer>> consumers_;
  bool feeds_last_row_ = false;  // whose logits serve only to generate
  std::optional<Token> digested_;
  std::optional<Logits> held_logits_;
  Listener listener_;

  std::shared_ptr<RequestGroup> group_;
  bool is_stalled_ = false;
  Clock::duration stalled_time_{};
  Clock::duration patience_left_{};
  Clock::time_point caught_up_;

  std::shared_ptr<std::atomic<bool>> cancelled_ = std::make_shared<std::atomic<bool>>(false);
  std::optional<FinishReason> reason_;
  std::exception_ptr error_;

  Clock::time_point submitted_ = Clock::now();
  std::optional<Clock::time_point> started_;
  std::optional<Clock::time_point> first_token_;
};

}  // namespace weir

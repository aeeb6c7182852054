#include "engine/scheduling/job.h"

#include <algorithm>
#include <utility>

#include "base/log.h"

namespace weir {

Job::Job(Request request, Listener listener, std::span<const Token> stop_tokens, MaskWorkshop& masks)
    : rows_(request.prompt),
      keys_(rows_.keys()),
      prompt_length_(length()),
      boundaries_(std::move(request.boundaries)),
      scope_(request.scope),
      reuses_cache_(request.reuses_cache),
      max_tokens_(request.max_tokens),
      listener_(std::move(listener)),
      group_(request.group ? std::move(request.group) : std::make_shared<RequestGroup>()) {
  if (auto scorer = make_scorer(request)) consumers_.push_back(std::move(scorer));
  if (auto generator = make_generator(request, stop_tokens, masks)) {
    consumers_.push_back(std::move(generator));
    feeds_last_row_ = true;
  }
}

int Job::pending() const { return length() - sequence.length() - (feeds_last_row_ ? 0 : 1); }

RunningRequest Job::status() const {
  return {.scope = scope_,
          .prompt = progress(first_token_ ? prompt_length_ : std::max(sequence.length(), cached_tokens_.value_or(0))),
          .generated_tokens = generated(),
          .remaining_tokens = remaining()};
}

Progress Job::progress(int processed) const {
  const bool has_begun = started_ && processed > cached_tokens_.value_or(0);
  return {.total = prompt_length_,
          .cached = cached_tokens_.value_or(0),
          .processed = processed,
          .seconds =
              has_begun ? std::chrono::duration<double>(first_token_.value_or(Clock::now()) - *started_).count() : 0};
}

void Job::report_progress(int processed) {
  processed = std::min(processed, prompt_length_);
  if (!listener_.on_progress || processed <= reported_tokens_) return;
  reported_tokens_ = processed;
  try {
    listener_.on_progress(progress(processed));
  } catch (...) {
    fail(std::current_exception());
  }
}

void Job::catch_up(Clock::time_point now, Clock::duration patience) {
  if (held_logits_ && !is_over() && await_mask({})) {
    digest(*held_logits_);
    held_logits_.reset();
    deliver();
  }
  const Clock::duration elapsed = now - std::exchange(caught_up_, now);
  stalled_time_ = std::max(stalled_time_ + (is_stalled_ ? elapsed : -elapsed), Clock::duration::zero());
  patience_left_ = patience - stalled_time_;
  is_stalled_ = holds_logits() || group_->is_paused();
}

void Job::start() {
  stalled_time_ = {};
  if (started_) return;
  started_ = Clock::now();
  try {
    for (const auto& consumer : consumers_) consumer->start();
    report();
  } catch (...) {
    fail(std::current_exception());
  }
}

void Job::resume(Sequence state) {
  sequence = std::move(state);
  has_state_ = true;
  if (!cached_tokens_) cached_tokens_ = sequence.length();
}

Sequence Job::suspend() {
  has_state_ = false;
  restoration.reset();
  return std::exchange(sequence, {});
}

Extension Job::extension(int share, int most) {
  const int first = sequence.length();
  report_progress(first);
  const int count = rows_.uncut_rows(first, std::min(pending(), share), most);
  return {.sequence = &sequence,
          .tokens = tokens().subspan(first, count),
          .wanted = std::clamp(first + count - first_wanted(), 0, count),
          .spans = rows_.spans};
}

Extension Job::drafted_extension(int count) {
  drafted_rows_.assign(1 + count, tokens().back());
  return {.sequence = &sequence, .tokens = drafted_rows_, .wanted = 1 + count, .drafted = true, .spans = rows_.spans};
}

void Job::end_draft() {
  drafted_tokens_ += static_cast<int>(draft.tokens.size());
  accepted_tokens_ += draft.accepted;
  draft = {};
}

bool Job::await_mask(std::chrono::microseconds patience) const {
  return consumers_.empty() || consumers_.front()->await(patience);
}

bool Job::is_ready_for(const Logits& logits) {
  if (await_mask({})) return true;
  held_logits_ = logits;
  return false;
}

void Job::digest(Logits& logits) try {
  if (!logits.index()) throw Error("the model produced logits that are not finite");
  digested_ = consumers_.front()->digest(logits);
} catch (...) {
  fail(std::current_exception());
}

void Job::deliver() try {
  if (!is_over() && first_wanted() >= prompt_length_) report_progress(prompt_length_);
  if (is_over()) return;
  if (digested_) accept(*digested_);
  report();
} catch (...) {
  fail(std::current_exception());
}

void Job::accept(Token token) {
  keys_.push_back(token);
  rows_.tokens.push_back(token);
  if (!first_token_) first_token_ = Clock::now();
  if (!has_guesses_left()) return;
  draft.refuted = token != draft.tokens[draft.accepted];
  if (!draft.refuted) ++draft.accepted;
}

void Job::report() {
  std::optional<FinishReason> ending = FinishReason::length;
  while (!consumers_.empty() && (ending = consumers_.front()->report(listener_))) consumers_.pop_front();
  reason_ = ending;
}

void Job::fail(std::exception_ptr error) {
  if (reason_) return;
  reason_ = FinishReason::error;
  error_ = std::move(error);
}

void Job::finish() {
  if (!listener_.on_finish) return;
  const Clock::time_point now = Clock::now();
  const Clock::time_point started = started_.value_or(now);
  const Clock::time_point first_token = first_token_.value_or(now);
  using Seconds = std::chrono::duration<double>;
  try {
    listener_.on_finish({.reason = reason_.value_or(FinishReason::cancelled),
                         .error = error_,
                         .prompt_tokens = prompt_length_,
                         .cached_tokens = cached_tokens_.value_or(0),
                         .generated_tokens = generated(),
                         .drafted_tokens = drafted_tokens_,
                         .accepted_tokens = accepted_tokens_,
                         .queue_seconds = Seconds(started - submitted_).count(),
                         .prefill_seconds = Seconds(first_token - started).count(),
                         .decode_seconds = Seconds(now - first_token).count()});
  } catch (const std::exception& error) {
    logger().error("could not report the end of a request: {}", error.what());
  }
}

}  // namespace weir

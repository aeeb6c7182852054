// What goes into the engine and what comes out. It deals in tokens: text and stop strings belong to its callers.
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/error.h"
#include "engine/sampling/sampling.h"
#include "engine/scheduling/request_group.h"
#include "state/cache_scope.h"
#include "state/prompt.h"
#include "text/token.h"
#include "text/token_mask.h"

namespace weir {

inline constexpr int kMostTopLogprobs = 1024;

struct Request {
  Prompt prompt;                                     // not empty
  int max_tokens = std::numeric_limits<int>::max();  // may be 0; clamped to the room that the context leaves
  Sampling sampling;
  // If set, a clone of it limits the tokens before any part of Sampling. Log-probabilities do not see it.
  std::shared_ptr<const TokenMask> mask;
  bool ignore_eos = false;  // a stop token is generated like any other and ends nothing
  // If set, generated tokens or prompt tokens are scored, each with this many of the likeliest tokens (may be 0).
  std::optional<int> logprobs;
  std::optional<int> prompt_logprobs;
  bool scores_sampling = false;    // a generated token's score is from the distribution that it was drawn from
  bool reuses_cache = true;        // if not, the whole prompt is computed; its state is still kept
  bool prefills = false;           // the prompt is computed, and so cached, even if max_tokens is 0
  std::vector<Token> stop_tokens;  // besides the model's
  // A few positions in the prompt from which later prompts may well go on differently. The cache keeps their state.
  std::vector<int> boundaries;
  CacheScope scope;
  std::shared_ptr<RequestGroup> group;  // without one, it is a group of its own
};

// The start of a prompt that is expected, to be computed while there is nothing else to do.
struct Replay {
  Prompt prompt;
  // The prompt and the reply that it takes the place of. Where they differ from it, their state is evicted first.
  Prompt supersedes;
  CacheScope scope;
};

struct TokenLogprob {
  Token token = 0;
  float logprob = 0;

  bool operator==(const TokenLogprob&) const = default;
};

// The model's own distribution, before any part of Sampling, unless Request::scores_sampling is set.
struct TokenScore {
  Token token = 0;
  float logprob = 0;
  int rank = 0;                   // 1 for the likeliest token
  std::vector<TokenLogprob> top;  // likeliest first

  bool operator==(const TokenScore&) const = default;
};

struct GeneratedToken {
  Token token = 0;
  bool is_stop = false;             // it ends the reply, and its text is no part of it
  std::optional<TokenScore> score;  // if Request::logprobs is set
};

enum class FinishReason { stop, length, cancelled, error };

struct Outcome {
  FinishReason reason = FinishReason::stop;
  std::exception_ptr error;  // if the reason is `error`
  int prompt_tokens = 0;
  int cached_tokens = 0;       // those of the prompt that were not computed for this request
  int generated_tokens = 0;    // a stop token included
  int drafted_tokens = 0;      // guesses that were verified
  int accepted_tokens = 0;     // those of them that were right
  double queue_seconds = 0;    // from submission to the first step
  double prefill_seconds = 0;  // from there to the end of the prompt, which yields the first token
  double decode_seconds = 0;   // from there to the end
};

// How far a prompt has come, in tokens.
struct Progress {
  int total = 0;
  int cached = 0;
  int processed = 0;  // the cached ones included
  double seconds = 0;
};

struct RunningRequest {
  CacheScope scope;
  Progress prompt;
  int generated_tokens = 0;
  int remaining_tokens = 0;
};

// The engine as it stood between its last two steps.
struct Activity {
  int running = 0;
  int waiting = 0;
  int running_tokens = 0;
  int64_t preemptions = 0;
  size_t limit_bytes = 0;  // of all state
  size_t used_bytes = 0;   // by requests and snapshots; what they share counts once
  size_t snapshot_bytes = 0;
  size_t snapshots = 0;
  int places = 0;  // for requests that run at once
  std::vector<RunningRequest> requests;
};

// All calls come from the engine's thread, in this order, possibly before submit() returns. They hold up every request,
// so they must not block. They may submit and cancel. Any of them may be left empty. If one but the last throws,
// the request ends with that error.
struct Listener {
  // When the prompt's first step is due, after each of its steps, and last with all of it processed.
  std::function<void(const Progress&)> on_progress;
  // If Request::prompt_logprobs is set: once, with the scores of prompt[1], prompt[2] and so on.
  std::function<void(std::vector<TokenScore>)> on_prompt_scores;
  // Returning false cancels the request, with this token as its last.
  std::function<bool(const GeneratedToken&)> on_token;
  // Exactly once for every request that submit() accepted.
  std::function<void(const Outcome&)> on_finish;
};

// Refers to a submitted request. Dropping it cancels nothing, and it may outlive the request and the engine.
class Ticket {
 public:
  Ticket() = default;
  Ticket(std::shared_ptr<std::atomic<bool>> cancelled, std::shared_ptr<Doorbell> scheduler)
      : cancelled_(std::move(cancelled)), scheduler_(std::move(scheduler)) {}

  // From any thread, without waiting. The request ends when the step in progress does.
  void cancel() const {
    if (cancelled_ && !cancelled_->exchange(true)) scheduler_->ring();
  }

 private:
  std::shared_ptr<std::atomic<bool>> cancelled_;
  std::shared_ptr<Doorbell> scheduler_;
};

// Agents know these words, and compact their history. Claude Code reads both numbers too.
class ContextExceededError : public RequestError {
 public:
  ContextExceededError(size_t prompt, int context)
      : RequestError("prompt is too long: {} tokens > {} maximum", prompt, context),
        prompt_tokens(prompt),
        context_tokens(context) {}
  // For one of several texts to embed.
  ContextExceededError(size_t prompt, int context, size_t input)
      : RequestError("prompt is too long: {} tokens > {} maximum, in input {}", prompt, context, input),
        prompt_tokens(prompt),
        context_tokens(context) {}

  size_t prompt_tokens;
  int context_tokens;
};

// The model is being reloaded, one of its files has changed, or the engine is stopping.
class UnavailableError : public RequestError {
 public:
  using RequestError::RequestError;
};

class QueueFullError : public RequestError {
 public:
  using RequestError::RequestError;
};

}  // namespace weir

#include "serving/generation.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "chat/rendering/turns.h"
#include "serving/mailbox.h"
#include "serving/transcriber.h"

namespace weir {
namespace {

std::vector<int> boundaries_of(const ServedModel& model, const Prompt& prompt) {
  std::vector<int> boundaries = message_boundaries(model.engine.tokenizer(), prompt.tokens);
  if (prompt.spans.empty()) return boundaries;
  // Another question about the same files goes on after the token that closes the last.
  const int end = std::min(prompt.spans.back().end() + 1, prompt.size() - 1);
  if (const auto next = std::lower_bound(boundaries.begin(), boundaries.end(), end);
      next == boundaries.end() || *next != end)
    boundaries.insert(next, end);
  return boundaries;
}

}  // namespace

// One submitted task, which is cancelled on request or when this object goes.
class Generation::Subscription {
 public:
  Subscription(const ServedModel& model, Task task, size_t index, const std::shared_ptr<Mailbox>& mailbox,
               const std::stop_token& cancel)
      : ticket_(submit(model, std::move(task), index, mailbox)), on_cancel_(cancel, [this] { ticket_.cancel(); }) {}

  ~Subscription() { ticket_.cancel(); }

 private:
  static Ticket submit(const ServedModel& model, Task task, size_t index, const std::shared_ptr<Mailbox>& mailbox) {
    const auto transcriber = std::make_shared<Transcriber>(model, task, index);
    Listener listener;
    if (task.reports_progress) {
      listener.on_progress = [=](const Progress& progress) {
        mailbox->post([&] { return GenerationEvent{.task = index, .progress = progress}; });
      };
    }
    listener.on_prompt_scores = [=](std::vector<TokenScore> scores) {
      mailbox->post([&] { return GenerationEvent{.task = index, .prompt_scores = std::move(scores)}; });
    };
    listener.on_token = [=](const GeneratedToken& token) {
      mailbox->post([&] { return transcriber->on_token(token); });
      return !transcriber->ended();
    };
    listener.on_finish = [=, &statistics = model.statistics](const Outcome& outcome) {
      try {
        statistics.record(transcriber->settled(outcome));
        mailbox->post([&] { return transcriber->on_finish(outcome); });
      } catch (...) {
        mailbox->fail(std::current_exception());
      }
    };
    task.request.group = mailbox->group();
    return model.engine.submit(std::move(task.request), std::move(listener));
  }

  Ticket ticket_;
  std::stop_callback<std::function<void()>> on_cancel_;
};

// Follows a chat's reply, and then has the engine replay the history as the next turn will show it.
class Generation::Sequel {
 public:
  Sequel(const ServedModel& model, const Task& task)
      : model_(model),
        conversation_(task.chat->conversation),
        media_(task.media),
        scope_(task.request.scope),
        said_(task.request.prompt) {}

  void add(const GenerationEvent& event) {
    reply_.add(event.parts);
    if (event.token) said_.tokens.push_back(event.token->token);
    if (!event.outcome || event.outcome->reason == FinishReason::cancelled) return;
    try {
      // The newest replay runs first, and the first history is the one to run first. Only that one supersedes the
      // reply: a client that keeps thoughts goes on from it.
      auto histories = next_histories(model_.chat, model_.engine.tokenizer(), *conversation_, reply_);
      for (; histories.size() > 1; histories.pop_back())
        model_.engine.replay({.prompt = expand_markers(histories.back(), media_), .scope = scope_});
      if (!histories.empty())
        model_.engine.replay(
            {.prompt = expand_markers(histories[0], media_), .supersedes = std::move(said_), .scope = scope_});
    } catch (const RequestError& error) {
      // This reply stands. A next turn that fails in the same way tells its own client.
      logger().debug("the next turn cannot be prepared: {}", error.what());
    }
  }

 private:
  const ServedModel& model_;
  std::shared_ptr<const Conversation> conversation_;
  MediaList media_;
  CacheScope scope_;
  Prompt said_;
  Reply reply_;
};

struct Generation::Run {
  Run(const ServedModel& model, Task task, size_t index, const std::shared_ptr<Mailbox>& mailbox,
      const std::stop_token& cancel)
      : sequel(has_sequel(task) ? std::make_unique<Sequel>(model, task) : nullptr),
        subscription(model, std::move(task), index, mailbox, cancel) {}

  static bool has_sequel(const Task& task) {
    return task.chat && task.chat->conversation && task.request.max_tokens > 0;
  }

  std::unique_ptr<Sequel> sequel;  // may be null
  Subscription subscription;
};

Generation::Generation(const ServedModel& model, std::vector<Task> tasks, std::stop_token cancel, size_t choices)
    : model_(model),
      tasks_(std::move(tasks)),
      cancel_(std::move(cancel)),
      choices_(choices),
      mailbox_(std::make_shared<Mailbox>()) {
  for (Task& task : tasks_) {
    model.engine.validate(task.request);
    if (task.chat) task.request.boundaries = boundaries_of(model, task.request.prompt);
  }
  // Enough to fill every place again before this thread has heard that it is free.
  const size_t at_once = std::min(tasks_.size() * choices, 2 * static_cast<size_t>(model.engine.activity().places));
  try {
    while (started_ < at_once) start_next();
  } catch (...) {
    mailbox_->close();
    throw;
  }
}

Generation::~Generation() { mailbox_->close(); }

void Generation::start_next() {
  const size_t index = started_++;
  const size_t choice = index % choices_;
  Task& original = tasks_[index / choices_];
  Task task = choice + 1 == choices_ ? std::move(original) : Task(original);
  if (std::optional<uint64_t>& seed = task.request.sampling.seed) *seed += choice;
  runs_.emplace(index, std::make_unique<Run>(model_, std::move(task), index, mailbox_, cancel_));
}

std::optional<GenerationEvent> Generation::next(Deadline deadline) {
  std::optional<GenerationEvent> event = mailbox_->take(deadline);
  if (!event) return event;
  Sequel* const sequel = runs_.at(event->task)->sequel.get();
  std::unique_ptr<Run> ended;
  if (event->outcome) {
    ended = std::move(runs_.extract(event->task).mapped());
    if (event->outcome->reason == FinishReason::error) std::rethrow_exception(event->outcome->error);
    if (started_ < tasks_.size() * choices_) start_next();
  }
  if (sequel != nullptr) sequel->add(*event);
  return event;
}

GenerationEvent Generation::next() {
  while (true)
    if (auto event = next(std::chrono::steady_clock::now() + std::chrono::hours(1))) return std::move(*event);
}

double prefill_rate(const Outcome& outcome) {
  return outcome.prefill_seconds > 0 ? (outcome.prompt_tokens - outcome.cached_tokens) / outcome.prefill_seconds : 0;
}

double decode_rate(const Outcome& outcome) {
  const int steps = outcome.generated_tokens - 1;
  return steps > 0 && outcome.decode_seconds > 0 ? steps / outcome.decode_seconds : 0;
}

}  // namespace weir

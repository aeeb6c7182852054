#include "engine/scheduler.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <iterator>
#include <limits>
#include <utility>

namespace weir {

Scheduler::Scheduler(Backend& backend, const Model& model, SchedulerOptions options)
    : backend_(backend),
      model_(model),
      options_(std::move(options)),
      pool_(backend, model.state_spec(), model.state_spec().bytes_for(options_.workload)),
      logits_(model.facts().vocabulary),
      thread_([this] { run(); }) {}

Scheduler::~Scheduler() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Scheduler::validate(const Request& request) const {
  if (request.prompt.empty()) throw RequestError("the prompt is empty");
  if (std::ssize(request.prompt) > options_.request_context) {
    throw ContextExceededError(request.prompt.size(), options_.request_context);
  }
  const int vocabulary = model_.facts().vocabulary;
  for (const Token token : request.prompt) {
    if (token < 0 || token >= vocabulary) {
      throw RequestError("the prompt holds token {}, but the vocabulary has {}", token, vocabulary);
    }
  }
  if (request.max_tokens < 0) throw RequestError("max_tokens is {}, which is negative", request.max_tokens);
  for (const int top : {request.logprobs.value_or(0), request.prompt_logprobs.value_or(0)}) {
    if (top < 0 || top > kMostTopLogprobs) throw RequestError("logprobs is {}, not in [0, {}]", top, kMostTopLogprobs);
  }
  validate_sampling(request.sampling, vocabulary);
}

Ticket Scheduler::submit(Request request, Listener listener) {
  validate(request);
  request.max_tokens = std::min(request.max_tokens, options_.request_context - static_cast<int>(request.prompt.size()));
  for (const Token token : options_.suppressed_tokens) {
    request.sampling.logit_bias.emplace_back(token, -std::numeric_limits<float>::infinity());
  }
  Jobs jobs;
  Ticket ticket = jobs.emplace_back(std::move(request), std::move(listener), options_.stop_tokens).ticket();

  const std::lock_guard lock(mutex_);
  if (stopping_) throw Error("the engine is shutting down");
  if (unfinished_ - options_.workload.sequences >= options_.queue) {
    throw QueueFullError("the queue is full: {} requests are running or waiting", unfinished_);
  }
  ++unfinished_;
  submitted_.splice(submitted_.end(), jobs);
  wake_.notify_one();
  return ticket;
}

void Scheduler::run() {
  while (collect_submissions()) {
    retire(waiting_, false);
    preempt();
    admit();
    step();
    retire(running_, false);
  }
  retire(running_, true);
  retire(waiting_, true);
}

bool Scheduler::collect_submissions() {
  std::unique_lock lock(mutex_);
  wake_.wait(lock, [this] { return stopping_ || unfinished_ > 0; });
  waiting_.splice(waiting_.end(), submitted_);
  return !stopping_;
}

void Scheduler::retire(Jobs& jobs, bool all) {
  for (auto job = jobs.begin(); job != jobs.end();) {
    if (!all && !job->is_over()) {
      ++job;
      continue;
    }
    release(*job);
    {
      // First, so that whoever hears of the end finds the place free.
      const std::lock_guard lock(mutex_);
      --unfinished_;
    }
    job->finish();
    job = jobs.erase(job);
  }
}

int Scheduler::running_tokens() const {
  int tokens = 0;
  for (const Job& job : running_) tokens += job.length();
  return tokens;
}

void Scheduler::preempt() {
  while (running_tokens() > options_.workload.context) {
    spdlog::info("the context of {} tokens is full: a request of {} tokens waits, and will be recomputed",
                 options_.workload.context, running_.back().length());
    release(running_.back());
    waiting_.splice(waiting_.begin(), running_, std::prev(running_.end()));
  }
}

void Scheduler::admit() {
  while (!waiting_.empty() && std::ssize(running_) < options_.workload.sequences &&
         waiting_.front().length() <= options_.workload.context - running_tokens()) {
    running_.splice(running_.end(), waiting_, waiting_.begin());
    running_.back().start();
  }
}

void Scheduler::release(Job& job) { job.sequence = {}; }

void Scheduler::step() {
  std::vector<Job*> jobs;
  for (Job& job : running_) {
    if (!job.is_over()) jobs.push_back(&job);
  }
  std::stable_partition(jobs.begin(), jobs.end(), [](const Job* job) { return job->pending() == 1; });

  std::vector<Extension> extensions;
  std::vector<Job*> owners;
  int room = options_.workload.chunk;
  for (Job* job : jobs) {
    if (room == 0) break;
    const Extension& extension = extensions.emplace_back(job->extension(room));
    owners.insert(owners.end(), extension.wanted, job);
    room -= static_cast<int>(extension.tokens.size());
  }
  if (extensions.empty()) return;

  try {
    Step reserved = pool_.reserve(extensions);
    const Tensor hidden = model_.forward(reserved.batch());
    reserved.commit();
    deliver_logits(hidden, owners);
  } catch (...) {
    for (size_t index = 0; index < extensions.size(); ++index) jobs[index]->fail(std::current_exception());
  }
}

void Scheduler::deliver_logits(const Tensor& hidden, const std::vector<Job*>& owners) {
  const int rows = static_cast<int>(owners.size());
  for (int first = 0; first < rows; first += kLogitRows) {
    const int count = std::min(kLogitRows, rows - first);
    const auto slice_owners = std::span(owners).subspan(first, count);
    if (std::all_of(slice_owners.begin(), slice_owners.end(), [](const Job* job) { return job->is_over(); })) continue;
    const Tensor slice = model_.logits(hidden.slice_rows(first, count));
    for (int row = 0; row < count; ++row) {
      backend_.read(slice.slice_rows(row, 1), logits_.values());
      slice_owners[row]->consume(logits_);
    }
  }
}

}  // namespace weir

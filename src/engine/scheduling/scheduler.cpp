#include "engine/scheduling/scheduler.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <new>
#include <utility>

#include "base/log.h"
#include "base/thread_pool.h"

namespace weir {
namespace {

constexpr size_t kMostReplays = 16;
// A step waits this long for a mask. Usual ones take a fraction of it.
constexpr auto kMaskPatience = std::chrono::milliseconds(2);

double sparsity_of(const ModelFacts& model) {
  return static_cast<double>(model.weight_bytes + 1) / static_cast<double>(model.bytes_per_decoded_token + 1);
}

}  // namespace

Scheduler::Scheduler(Backend& backend, const Model& model, SchedulerOptions options)
    : backend_(backend),
      model_(model),
      options_(std::move(options)),
      masks_{.vocabulary = model.facts().vocabulary, .on_ready = doorbell_},
      pool_(backend, model.state_spec(), model.state_spec().bytes_for(options_.workload) + options_.spare_bytes),
      cache_(backend, pool_, options_.cache, [this] { doorbell_->ring(); }),
      speculation_(options_.speculation),
      pacing_(options_.longest_stream_wait, sparsity_of(model.facts())),
      encoder_(options_.encoder, model.facts().width, options_.check_weights),
      thread_([this] { run(); }) {}

Scheduler::~Scheduler() { stop(); }

void Scheduler::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  doorbell_->ring();
  if (thread_.joinable()) thread_.join();
}

std::vector<ParkedSnapshot> Scheduler::park() {
  stop();
  return cache_.park();
}

Activity Scheduler::activity() {
  const std::lock_guard lock(mutex_);
  Activity now = activity_;
  now.running = std::min(now.running, unfinished_);
  now.waiting = unfinished_ - now.running;
  now.places = options_.workload.sequences;
  now.requests.resize(now.running);
  return now;
}

void Scheduler::validate(const Request& request) const {
  if (request.prompt.size() > options_.request_context)
    throw ContextExceededError(request.prompt.size(), options_.request_context);
  const int vocabulary = model_.facts().vocabulary;
  request.prompt.validate(vocabulary, options_.workload.chunk);
  if (request.max_tokens < 0) throw RequestError("max_tokens is {}, which is negative", request.max_tokens);
  for (const int top : {request.logprobs.value_or(0), request.prompt_logprobs.value_or(0)}) {
    if (top < 0 || top > kMostTopLogprobs) throw RequestError("logprobs is {}, not in [0, {}]", top, kMostTopLogprobs);
  }
  validate_sampling(request.sampling, vocabulary);
}

Ticket Scheduler::submit(Request request, Listener listener) {
  validate(request);
  request.max_tokens = std::min(request.max_tokens, options_.request_context - request.prompt.size());
  for (const Token token : options_.suppressed_tokens) {
    request.sampling.logit_bias.emplace_back(token, -std::numeric_limits<float>::infinity());
  }
  Jobs jobs;
  const Job& job = jobs.emplace_back(std::move(request), std::move(listener), options_.stop_tokens, masks_);
  Ticket ticket = job.ticket(doorbell_);

  const std::lock_guard lock(mutex_);
  if (stopping_) throw UnavailableError("the engine is shutting down");
  if (unfinished_ - options_.workload.sequences >= options_.queue && !job.group().is_accepted()) {
    throw QueueFullError("the queue is full: {} requests are running or waiting", unfinished_);
  }
  job.group().accept(doorbell_);
  ++unfinished_;
  idle_ = false;
  submitted_.splice(submitted_.end(), jobs);
  doorbell_->ring();
  return ticket;
}

void Scheduler::replay(Replay replay) {
  validate({.prompt = replay.prompt});
  const std::lock_guard lock(mutex_);
  submitted_replays_.push_back(std::move(replay));
  idle_ = false;
  doorbell_->ring();
}

void Scheduler::wait_until_idle() {
  std::unique_lock lock(mutex_);
  became_idle_.wait(lock, [this] { return idle_; });
}

void Scheduler::run() {
  for (bool goes_on = true; goes_on;) {
    try {
      goes_on = collect_submissions();
      if (goes_on) take_turn();
    } catch (const std::bad_alloc&) {
      // In the bookkeeping, where it is no one job's doing.
      if (!running_.empty()) most_dispensable(running_)->fail(std::current_exception());
      doorbell_->ring();
    }
  }
  if (device_loss_) return fail_everything();
  pause_replay();
  retire(running_, true);
  retire(waiting_, true);
  cache_.save_all();
}

void Scheduler::take_turn() {
  catch_up();
  retire(waiting_, false);
  retire(running_, false);
  if (device_loss_) return fail_everything();
  if (running_.empty() && waiting_.empty()) {
    encoder_.want({});
    step_replay();
  } else {
    pause_replay();
    preempt();
    admit();
    resume_admitted();
    encode_media();
    if (!device_loss_) step();
    retire(running_, false);
  }
  if (!device_loss_) cache_.save_next();
}

void Scheduler::catch_up() {
  const Job::Clock::time_point now = Job::Clock::now();
  look_again_ = now + std::chrono::hours(1);
  for (Job& job : waiting_) job.catch_up(now, options_.stall_patience);
  for (Job& job : running_) {
    job.catch_up(now, options_.stall_patience);
    if (job.is_stalled() && !job.has_stalled_too_long()) look_again_ = std::min(look_again_, now + job.patience_left());
  }
}

bool Scheduler::collect_submissions() {
  std::unique_lock lock(mutex_);
  activity_ = {.running = static_cast<int>(running_.size()),
               .running_tokens = std::min(running_tokens(), options_.workload.context),
               .preemptions = preemptions_,
               .limit_bytes = pool_.limit_bytes(),
               .used_bytes = pool_.used_bytes(),
               .snapshot_bytes = cache_.bytes(),
               .snapshots = cache_.size()};
  for (const Job& job : running_) activity_.requests.push_back(job.status());
  idle_ = unfinished_ == 0 && submitted_replays_.empty() && replays_.empty();
  if (idle_) became_idle_.notify_all();
  lock.unlock();
  doorbell_->wait_until(look_again_);
  lock.lock();
  waiting_.splice(waiting_.end(), submitted_);
  std::vector<Replay> replays = std::exchange(submitted_replays_, {});
  const bool goes_on = !stopping_;
  lock.unlock();

  for (Replay& replay : replays) {
    if (!cache_.can_hold(replay.prompt.size())) continue;
    pause_replay();
    cache_.supersede(replay.scope, std::exchange(replay.supersedes, {}).keys(), replay.prompt.keys());
    replays_.push_back(std::move(replay));
    if (replays_.size() > kMostReplays) replays_.pop_front();
  }
  return goes_on;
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
    if (&jobs == &running_ && !all) send_to_back(waiting_, job->group());
    job = jobs.erase(job);
    doorbell_->ring();
  }
}

int Scheduler::running_tokens() const {
  int tokens = 0;
  for (const Job& job : running_) tokens += job.length();
  return tokens;
}

void Scheduler::preempt() {
  while (running_tokens() > options_.workload.context) {
    const auto job = most_dispensable(running_);
    logger().info("the context of {} tokens is full: a request of {} tokens waits for room", options_.workload.context,
                  job->length());
    displace(job);
  }
}

void Scheduler::displace(Jobs::iterator job) {
  ++preemptions_;
  release(*job);
  waiting_.splice(waiting_.begin(), running_, job);
}

void Scheduler::admit() {
  const auto fits = [this](const Job& job) {
    return std::ssize(running_) < options_.workload.sequences &&
           job.length() <= options_.workload.context - running_tokens();
  };
  for (auto next = next_in_line(waiting_, running_); next != waiting_.end(); next = next_in_line(waiting_, running_)) {
    while (!fits(*next)) {
      const auto job = most_dispensable(running_);
      if (!gives_way(*job, *next, running_)) break;
      displace(job);
    }
    if (!fits(*next)) break;
    running_.splice(running_.end(), waiting_, next);
    next->start();
  }
}

void Scheduler::resume_admitted() {
  size_t disk_bytes = options_.disk_bytes_per_step;
  for (Job& job : running_) {
    try {
      if (job.is_over() || job.is_stalled() || job.has_state() || follows_another(job)) continue;
      if (cache_.fetch(job.scope(), job.reusable_keys(), job.restoration, disk_bytes)) {
        resume(job);
      } else {
        doorbell_->ring();
      }
    } catch (...) {
      react_to_failure();
      job.fail(std::current_exception());
    }
  }
}

bool Scheduler::follows_another(const Job& job) {
  const RowKeys keys = job.reusable_keys();
  Job* leader = nullptr;
  int shared = cache_.available(job.scope(), keys) + kShortestBranch - 1;
  for (Job& other : running_) {
    if (!other.has_state() || other.is_stalled() || other.is_over() || other.scope() != job.scope()) continue;
    const int length = static_cast<int>(common_length(keys, other.keys()));
    if (length <= std::max(shared, other.sequence.length())) continue;
    leader = &other;
    shared = length;
  }
  if (leader == nullptr || !cache_.can_hold(shared)) return false;
  leader->snapshots[shared] = SnapshotRole::branch;
  return true;
}

void Scheduler::resume(Job& job) {
  Resumption found = cache_.resume_request(job.scope(), job.reusable_keys(), job.boundaries());
  job.snapshots = plan_snapshots(found, job.length(), job.boundaries());
  std::erase_if(job.snapshots, [&](const auto& planned) {
    return !cache_.can_hold(planned.first) || job.rows().span_across(planned.first);
  });
  if (options_.log_misses && job.reuses_cache() && cache_.can_hold(kShortestSnapshot)) {
    std::string cause = explain_miss(found);
    if (job.is_scoring()) cause = "scoring needs the logits of every token";
    if (!cache_.can_hold(job.length()) && job.length() >= kShortestSnapshot)
      cause = fmt::format("its state exceeds {}", option::kCacheMemory);
    if (!cause.empty())
      logger().info("cache miss: {} tokens resume at {}: {}", job.length(), found.sequence.length(), cause);
  }
  job.resume(std::move(found.sequence));
}

void Scheduler::release(Job& job) {
  Sequence sequence = job.suspend();
  if (!job.has_failed()) cache_.keep(job.scope(), job.keys(), std::move(sequence), SnapshotRole::boundary);
}

const MediaSpan* Scheduler::awaited_media(const Job& job) const {
  if (job.is_over() || !job.has_state()) return nullptr;
  return job.rows().span_to_encode(job.sequence.length(), job.sequence.length() + usual_rows_);
}

bool Scheduler::can_step(const Job& job) const {
  return !job.is_over() && !job.is_stalled() && job.has_state() && awaited_media(job) == nullptr;
}

void Scheduler::encode_media() {
  std::vector<const MediaSpan*> awaited;
  bool has_prompt = false;
  for (const Job& job : running_) {
    if (const MediaSpan* span = awaited_media(job)) awaited.push_back(span);
    has_prompt = has_prompt || (can_step(job) && !job.is_decoding());
  }
  encoder_.want(awaited);
  const MediaContent* const content = encoder_.next();
  has_encoded_ = content != nullptr && !(has_encoded_ && has_prompt);
  if (content != nullptr) doorbell_->ring();
  if (!has_encoded_) return;
  try {
    // A step of the encoder may run over, so it gets half of the time.
    encoder_.work(std::chrono::duration<double>(pacing_.prompt_seconds() / 2));
  } catch (...) {
    react_to_failure();
    for (Job& job : running_) {
      const MediaSpan* const span = awaited_media(job);
      if (span != nullptr && span->content.get() == content) job.fail(std::current_exception());
    }
  }
}

std::vector<std::pair<Job*, Extension>> Scheduler::plan_step() {
  std::vector<Job*> jobs;
  int streams = 0;
  for (Job& job : running_) {
    if (!can_step(job) || (has_encoded_ && !job.is_decoding())) continue;
    jobs.push_back(&job);
    streams += job.is_decoding() ? 1 : 0;
  }
  // The shortest first, so that what they leave of their share goes to the others.
  std::stable_sort(jobs.begin(), jobs.end(), [](const Job* a, const Job* b) { return a->pending() < b->pending(); });

  std::vector<std::pair<Job*, Extension>> planned;
  int room = streams > 0 ? std::min(usual_rows_, streams + pacing_.prompt_rows()) : usual_rows_;
  int unused = options_.workload.chunk;
  for (Job* job : jobs) {
    if (room <= 0) break;
    Extension extension = job->extension(std::max(1, room / static_cast<int>(jobs.size() - planned.size())), unused);
    const int first = job->sequence.length();
    const int count = static_cast<int>(extension.tokens.size());
    if (count == 0) continue;
    unused -= count;
    for (const auto& [length, role] : job->snapshots)
      if (length > first && length <= first + count) extension.forks.push_back(length);
    planned.emplace_back(job, std::move(extension));
    room -= count;
  }
  return planned;
}

Step Scheduler::reserve(std::span<Extension> extensions) {
  if (!cache_.make_room([&] { return pool_.fits(extensions); })) {
    for (Extension& extension : extensions) extension.forks.clear();
  }
  return pool_.reserve(extensions);
}

void Scheduler::step() {
  std::vector<Job*> jobs;
  std::vector<Extension> extensions;
  int rows = 0;
  int streams = 0;
  for (auto& [job, extension] : plan_step()) {
    jobs.push_back(job);
    rows += static_cast<int>(extension.tokens.size());
    streams += job->is_decoding() ? 1 : 0;
    extensions.push_back(std::move(extension));
  }
  if (extensions.empty()) return;
  doorbell_->ring();

  try {
    const Job::Clock::time_point start = Job::Clock::now();
    const Workload& workload = options_.workload;
    speculation_.plan(jobs, extensions, std::min(std::max(0, usual_rows_ - rows), workload.context - running_tokens()));
    std::vector<Job*> owners;
    for (size_t index = 0; index < jobs.size(); ++index)
      owners.insert(owners.end(), extensions[index].wanted, jobs[index]);

    Step reserved = reserve(extensions);
    speculation_.propose(jobs, reserved);
    const auto sampling = deliver_logits(model_.forward(reserved.batch()), owners);
    backend_.wait({});
    options_.check_weights();
    speculation_.settle(jobs, reserved, pool_, sampling);
    pacing_.record(rows - streams, std::chrono::duration<double>(Job::Clock::now() - start).count());
    std::vector<Sequence> forks = reserved.commit();
    auto fork = forks.begin();
    for (size_t index = 0; index < jobs.size(); ++index) {
      const Job& job = *jobs[index];
      for (const int length : extensions[index].forks)
        cache_.keep(job.scope(), job.keys(), std::move(*fork++), job.snapshots.at(length));
    }
  } catch (...) {
    for (Job* job : jobs) job->draft = {};
    if (react_to_failure()) {
      // No sequence has changed, so the others try again.
      const auto is_shorter = [](const Extension& a, const Extension& b) { return a.tokens.size() < b.tokens.size(); };
      const auto largest = std::max_element(extensions.rbegin(), extensions.rend(), is_shorter);
      jobs[extensions.rend() - largest - 1]->fail(std::current_exception());
    } else {
      for (Job* job : jobs) job->fail(std::current_exception());
    }
  }
}

std::chrono::duration<double> Scheduler::deliver_logits(const Tensor& hidden, const std::vector<Job*>& owners) {
  std::chrono::duration<double> sampling{};
  const int rows = static_cast<int>(owners.size());
  for (int first = 0; first < rows; first += kLogitRows) {
    const int count = std::min(kLogitRows, rows - first);
    const auto slice_owners = std::span(owners).subspan(first, count);
    if (std::none_of(slice_owners.begin(), slice_owners.end(), [](const Job* job) { return job->wants_logits(); }))
      continue;
    const Tensor slice = model_.logits(hidden.slice_rows(first, count));
    const auto takes_candidates = [](const Job* job) { return !job->wants_logits() || job->takes_candidates(); };
    const Tensor best = std::ranges::all_of(slice_owners, takes_candidates) ? backend_.candidates(slice) : Tensor();
    backend_.wait(best ? best : slice);
    candidates_.resize(static_cast<size_t>(best.rows) * best.columns);
    if (best) backend_.read(best, candidates_);
    options_.check_weights();
    const auto start = std::chrono::steady_clock::now();
    // A job's row may depend on what it made of the one before.
    std::vector<std::vector<int>> rounds;
    for (int row = 0, depth = 0; row < count; ++row) {
      depth = row > 0 && slice_owners[row] == slice_owners[row - 1] ? depth + 1 : 0;
      (depth < std::ssize(rounds) ? rounds[depth] : rounds.emplace_back()).push_back(row);
    }
    for (std::vector<int>& round : rounds) {
      std::erase_if(round, [&](int row) { return !slice_owners[row]->wants_logits(); });
      for (const int row : round) slice_owners[row]->hidden = hidden.slice_rows(first + row, 1);
      deliver_round(slice, slice_owners, round);
    }
    sampling += std::chrono::steady_clock::now() - start;
  }
  return sampling;
}

void Scheduler::deliver_round(const Tensor& logits, std::span<Job* const> owners, std::span<const int> rows) {
  std::vector<Job*> ready;
  for (const int row : rows) {
    if (logits_.size() == ready.size()) logits_.emplace_back(logits.columns);
    Logits& own = logits_[ready.size()];
    const size_t count = candidates_.size() / logits.rows;
    const auto take_candidates = [&] {
      return own.take_candidates(std::span(candidates_).subspan(row * count, count));
    };
    // The trial changes them, so they are taken again.
    if (count == 0 || !take_candidates() || !owners[row]->is_settled_by(own) || !take_candidates())
      backend_.read(logits.slice_rows(row, 1), own.whole_row());
    await_mask(*owners[row]);
    if (owners[row]->is_ready_for(own)) ready.push_back(owners[row]);
  }
  backend_.threads().run(static_cast<int>(ready.size()),
                         [&](int index, int /*thread*/) { ready[index]->digest(logits_[index]); });
  for (Job* job : ready) job->deliver();
}

void Scheduler::await_mask(const Job& job) {
  // Going on would waste the rest of a draft, which is not worth it if nobody else is waiting.
  while (!job.await_mask(kMaskPatience) && job.has_guesses_left() && !job.is_over()) {
    const std::lock_guard lock(mutex_);
    if (unfinished_ > 1 || stopping_) return;
  }
}

void Scheduler::step_replay() {
  if (replays_.empty()) return;
  doorbell_->ring();
  const Prompt& prompt = replays_.back().prompt;
  const CacheScope& scope = replays_.back().scope;
  try {
    if (!replayed_) replayed_ = cache_.resume(scope, prompt.keys()).sequence;
    const int first = replayed_->length();
    const MediaSpan* const unknown = prompt.span_to_encode(first, prompt.size());
    const int end = unknown != nullptr ? std::max(first, unknown->first) : prompt.size();
    const int count =
        prompt.uncut_rows(first, std::min({kReplayRows, usual_rows_, end - first}), options_.workload.chunk);
    if (count > 0) {
      Extension extension{
          .sequence = &*replayed_, .tokens = std::span(prompt.tokens).subspan(first, count), .spans = prompt.spans};
      Step reserved = reserve({&extension, 1});
      model_.forward(reserved.batch());
      backend_.wait({});
      options_.check_weights();
      reserved.commit();
    }
    if (replayed_->length() < end) return;
    cache_.keep(scope, prompt.keys(), std::move(*replayed_), SnapshotRole::boundary);
  } catch (const std::exception& error) {
    logger().warn("could not prepare the next turn: {}", error.what());
    react_to_failure();
  }
  replayed_.reset();
  replays_.pop_back();
}

bool Scheduler::react_to_failure() {
  const auto free_memory = [this](const char* cause) {
    cache_.make_room([] { return false; });
    pool_.release_idle();
    logger().warn("{}; dropping the cached snapshots", cause);
    return true;
  };
  try {
    throw;
  } catch (const DeviceLostError& error) {
    if (std::exchange(device_loss_, std::current_exception())) return false;
    logger().error("{}", error.what());
    if (options_.on_device_lost) options_.on_device_lost(error);
  } catch (const OutOfMemoryError& error) {
    return free_memory(error.what());
  } catch (const std::bad_alloc&) {
    return free_memory("out of memory");
  } catch (...) {  // NOLINT(bugprone-empty-catch): the caller reports every failure
  }
  return false;
}

void Scheduler::fail_everything() {
  replayed_.reset();
  replays_.clear();
  for (Jobs* jobs : {&running_, &waiting_}) {
    for (Job& job : *jobs) job.fail(device_loss_);
    retire(*jobs, true);
  }
}

void Scheduler::pause_replay() {
  if (replayed_)
    cache_.keep(replays_.back().scope, replays_.back().prompt.keys(), std::move(*replayed_), SnapshotRole::passing);
  replayed_.reset();
}

}  // namespace weir

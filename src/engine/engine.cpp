#include "engine/engine.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/machine.h"
#include "compute/cpu/cpu_backend.h"
#include "engine/cache_advice.h"
#include "engine/head_drafter.h"
#include "engine/memory_plan.h"
#include "engine/ngram_drafter.h"
#include "engine/sampler.h"
#include "engine/scheduler.h"
#include "engine/state_identity.h"
#include "formats/checkpoint.h"
#include "models/model.h"
#include "text/load_tokenizer.h"

namespace weir {
namespace {

DraftType draft_type_of(const EngineOptions& options) {
  return options.draft_type.value_or(options.draft_head.empty() ? DraftType::none : DraftType::mtp);
}

const EngineOptions& checked_options(const EngineOptions& options) {
  const auto require = [&](std::string_view name, int value, int least, int most) {
    if (value >= least && value <= most) return;
    throw LoadError("{}: {} is {}, not in [{}, {}]", options.model.string(), name, value, least, most);
  };
  require("the context (-c)", options.context, 0, 1 << 26);
  require("the number of threads (-t)", options.threads, 0, 1024);
  require("the number of parallel requests (-np)", options.parallel, 1, 1024);
  require("the chunk size (-ub)", options.chunk, 1, 1 << 16);
  require("the queue's length", options.queue, 0, 1 << 20);
  require("the disk cache's size (--cache-disk)", options.cache_folder_mebibytes, 1, 1 << 30);
  if (!options.cache_folder.empty() && options.cache_mebibytes == 0)
    throw LoadError("{}: --cache-dir saves what is cached in memory, but --cache-ram is 0", options.model.string());
  require("the draft's length (--draft-length)", options.draft_length, 0, kLongestDraft);
  if (!options.draft_head.empty() && draft_type_of(options) != DraftType::mtp)
    throw LoadError("{}: --mtp-head is only used by --spec-type mtp", options.draft_head.string());
  if (options.draft_length > 0 && draft_type_of(options) == DraftType::none)
    throw LoadError("{}: --draft-length needs --spec-type ngram or mtp", options.model.string());
  return options;
}

std::optional<Checkpoint> read_draft_head(const EngineOptions& options) {
  if (draft_type_of(options) != DraftType::mtp) return std::nullopt;
  return read_checkpoint(options.draft_head.empty() ? options.model : options.draft_head, CheckpointPart::draft_head);
}

std::unique_ptr<Drafter> make_drafter(DraftType type, Backend& backend, const Model& model,
                                      const Tokenizer& tokenizer) {
  if (type == DraftType::none) return nullptr;
  if (type == DraftType::ngram) return std::make_unique<NgramDrafter>();
  std::vector<Token> markers;
  for (Token token = 0; token < tokenizer.size(); ++token)
    if (is_added(tokenizer.kind(token))) markers.push_back(token);
  return std::make_unique<HeadDrafter>(backend, *model.draft_head(), Shortlist(model.facts().vocabulary, markers));
}

Sampling default_sampling(const Metadata& metadata, const ModelFacts& model) {
  Sampling sampling{.temperature = metadata.get<float>("general.sampling.temp", model.sampling.temperature),
                    .top_k = metadata.get<int>("general.sampling.top_k", model.sampling.top_k),
                    .top_p = metadata.get<float>("general.sampling.top_p", model.sampling.top_p),
                    .min_p = metadata.get<float>("general.sampling.min_p", 0)};
  try {
    validate_sampling(sampling, model.vocabulary);
  } catch (const RequestError& error) {
    throw LoadError("{}: its default {}", metadata.source(), error.what());
  }
  return sampling;
}

std::vector<Token> suppressed_tokens(const Metadata& metadata, int vocabulary) {
  std::vector<Token> tokens = metadata.list<int>(kSuppressedTokens);
  // A token that has no logit is as suppressed as can be.
  std::erase_if(tokens, [&](Token token) { return token < 0 || token >= vocabulary; });
  return tokens;
}

void log_loaded(const EngineFacts& facts, const MemoryNeeds& needs, const MemoryPlan& plan, size_t available) {
  spdlog::info("loaded {} ({}) on {}", needs.source, facts.architecture, facts.backend);
  if (!plan.repack) {
    spdlog::warn("the weights ({}) are too large to repack in {} of memory, and run from the mapped file, more slowly",
                 format_memory(needs.weight_bytes), format_memory(available));
  }
  const char* reason = needs.workload.context != 0              ? ""
                       : facts.context == facts.trained_context ? " (the model's trained length)"
                                                                : " (the most that fits in memory)";
  spdlog::info("context: {} tokens{}, shared by up to {} requests at once", plan.workload.context, reason,
               plan.workload.sequences);
  if (facts.context < plan.workload.context) {
    spdlog::info("one request may use {} tokens, the model's trained length", facts.context);
  }
  spdlog::info("memory: {} of weights, up to {} of state and {} for work, with {} available",
               format_memory(needs.weight_bytes), format_memory(plan.state_bytes), format_memory(needs.working_bytes),
               format_memory(available));
  spdlog::info("cache: up to {} of snapshots{}", format_memory(plan.cache_bytes),
               plan.spare_bytes == plan.cache_bytes ? ""
                                                    : fmt::format(", of which {} is state that no request is using",
                                                                  format_memory(plan.cache_bytes - plan.spare_bytes)));
}

}  // namespace

struct Engine::Parts {
  explicit Parts(const EngineOptions& options);

  Checkpoint checkpoint;
  Tokenizer tokenizer;
  EngineFacts facts;
  Sampling sampling_defaults;
  std::unique_ptr<Backend> backend;
  std::unique_ptr<Model> model;
  std::unique_ptr<Drafter> drafter;  // may be null
  std::unique_ptr<Scheduler> scheduler;
};

Engine::Parts::Parts(const EngineOptions& options)
    : checkpoint(read_checkpoint(options.model)), tokenizer(load_tokenizer(checkpoint, options.tokenizer)) {
  // These take tens of megabytes, and the tokenizer has what it needs of them.
  for (const char* list : {"tokens", "merges", "scores", "token_type"}) {
    checkpoint.metadata.erase(fmt::format("tokenizer.ggml.{}", list));
  }
  const int threads = options.threads > 0 ? options.threads : usable_cores();
  backend = make_cpu_backend(threads);

  // Binding the weights where they lie costs next to nothing, checks them, and tells what they will need.
  const std::optional<Checkpoint> head = read_draft_head(options);
  ModelOptions model_options{.repack = false, .cache = options.cache_types, .draft_head = head ? &*head : nullptr};
  model = load_model(checkpoint, *backend, model_options);
  const ModelFacts shape = model->facts();
  if (tokenizer.size() > shape.vocabulary) {
    throw LoadError("{}: the tokenizer has {} tokens, but the model only {}", checkpoint.source(), tokenizer.size(),
                    shape.vocabulary);
  }
  sampling_defaults = default_sampling(checkpoint.metadata, shape);
  MemoryNeeds needs =
      memory_needs(checkpoint, shape, options.weights,
                   {.context = options.context, .sequences = options.parallel, .chunk = options.chunk}, kLogitRows);
  needs.cache_mebibytes = options.cache_mebibytes;
  if (draft_type_of(options) != DraftType::none)
    needs.working_bytes += drafting_bytes(model->state_spec(), needs.workload);
  const size_t available = available_memory();
  const MemoryPlan plan = plan_memory(needs, model->state_spec(), available);
  if (plan.repack) {
    model.reset();
    model_options.weights = options.weights;
    model_options.repack = true;
    model = load_model(checkpoint, *backend, model_options);
  }
  drafter = make_drafter(draft_type_of(options), *backend, *model, tokenizer);

  facts = {.architecture = checkpoint.architecture(),
           .backend = backend->description(),
           .vocabulary = shape.vocabulary,
           .context = std::min(plan.workload.context, shape.trained_context),
           .trained_context = shape.trained_context,
           .threads = threads,
           .bytes_per_decoded_token = model->facts().bytes_per_decoded_token,
           .multiply_adds_per_prompt_token = model->facts().multiply_adds_per_prompt_token};
  CacheOptions cache{.memory_bytes = plan.cache_bytes};
  if (!options.cache_folder.empty()) {
    cache.disk = DiskOptions{.folder = options.cache_folder,
                             .limit_bytes = static_cast<size_t>(options.cache_folder_mebibytes) << 20,
                             .identity = state_identity(checkpoint, model_options.draft_head, *model, *backend)};
  }
  scheduler = std::make_unique<Scheduler>(
      *backend, *model,
      SchedulerOptions{.workload = plan.workload,
                       .request_context = facts.context,
                       .queue = options.queue,
                       .stop_tokens = {tokenizer.stop_tokens().begin(), tokenizer.stop_tokens().end()},
                       .suppressed_tokens = suppressed_tokens(checkpoint.metadata, shape.vocabulary),
                       .cache = cache,
                       .spare_bytes = plan.spare_bytes,
                       .log_misses = options.log_cache_misses,
                       .speculation = {drafter.get(), options.draft_length}});
  log_loaded(facts, needs, plan, available);
  if (head) spdlog::info("drafting with the head in {} ({})", head->source(), format_memory(model->facts().head_bytes));
  log_cache_types(options.cache_types, model->state_spec());
}

Engine::Engine(const EngineOptions& options) : parts_(std::make_unique<Parts>(checked_options(options))) {}
Engine::~Engine() = default;

const Checkpoint& Engine::checkpoint() const { return parts_->checkpoint; }
const Tokenizer& Engine::tokenizer() const { return parts_->tokenizer; }
const EngineFacts& Engine::facts() const { return parts_->facts; }
const Sampling& Engine::sampling_defaults() const { return parts_->sampling_defaults; }
void Engine::validate(const Request& request) const { parts_->scheduler->validate(request); }

Ticket Engine::submit(Request request, Listener listener) {
  return parts_->scheduler->submit(std::move(request), std::move(listener));
}

void Engine::replay(Replay replay) { parts_->scheduler->replay(std::move(replay)); }
void Engine::wait_until_idle() { parts_->scheduler->wait_until_idle(); }

}  // namespace weir

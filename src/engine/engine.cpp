#include "engine/engine.h"

#include <algorithm>
#include <mutex>
#include <string_view>
#include <utility>

#include "base/log.h"
#include "compute/self_test.h"
#include "engine/loading/head_choice.h"
#include "engine/loading/load_report.h"
#include "engine/loading/model_loader.h"
#include "engine/loading/read_model.h"
#include "engine/loading/revivable.h"
#include "engine/loading/state_identity.h"
#include "engine/loading/tower_choice.h"
#include "engine/loading/weight_files.h"
#include "engine/scheduling/scheduler.h"
#include "formats/checkpoint.h"
#include "models/families.h"
#include "models/model.h"
#include "text/load_tokenizer.h"

namespace weir {
namespace {

EngineOptions settled(EngineOptions options) {
  const std::string source = options.model.string();
  const auto require = [&](Option name, int value, int least, int most) {
    if (value < least || value > most)
      throw LoadError("{}: {} is {}, not in [{}, {}]", source, name, value, least, most);
  };
  require(option::kContext, options.context, 0, 1 << 26);
  require(option::kParallel, options.parallel, 1, 1024);
  require(option::kChunk, options.chunk, 1, 1 << 16);
  require({"the queue's length"}, options.queue, 0, 1 << 20);
  require(option::kCacheFolderSize, options.cache_folder_mebibytes, 1, 1 << 30);
  require(option::kDraftLength, options.draft_length, 0, kLongestDraft);
  const MediaOptions& media = options.media;
  require(option::kImageMost, media.most_image_tokens, 0, kMostImageTokens);
  require(option::kImageLeast, media.least_image_tokens, 0,
          media.most_image_tokens > 0 ? media.most_image_tokens : kMostImageTokens);
  if (!options.cache_folder.empty() && options.cache_mebibytes == 0)
    throw LoadError("{}: {} saves what is cached in memory, but {} is 0", source, option::kCacheFolder,
                    option::kCacheMemory);
  if (options.device.kind == DeviceKind::cpu && (options.device.gpu_layers.value_or(0) > 0))
    throw LoadError("{}: {} asks for a GPU, but {} is cpu", source, option::kGpuLayers, option::kDevice);
  if (options.drafter == nullptr) options.drafter = &find_drafter("auto");
  if (!options.draft_head.empty() && !options.drafter->can_use_head())
    throw LoadError("{}: {} is only used by {} auto or mtp", options.draft_head.string(), option::kDraftHead,
                    option::kDraftType);
  if (options.draft_length > 0 && !options.drafter->drafts())
    throw LoadError("{}: {} cannot be used with {} none", source, option::kDraftLength, option::kDraftType);
  return options;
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

}  // namespace

// All that lives on the device.
struct Runtime {
  PlacedModel placed;
  std::vector<std::unique_ptr<Drafter>> drafters;
  Towers gpu_towers;
  std::unique_ptr<Scheduler> scheduler;
};

struct Engine::Parts {
  Parts(Machine& shared, Checkpoint read, EngineOptions chosen, ParkedState* parked);

  // Gives up a head that nobody asked for, if the device has no room for it.
  PlacedModel load_first();
  LoadOptions load_options() const;
  std::unique_ptr<Runtime> start(PlacedModel placed, ParkedState* parked = nullptr);
  // Nothing if the files are too new to tell from later ones.
  std::optional<Digest> parking_identity(const PlacedModel& placed);
  EncoderOptions place_towers(Runtime& started);

  Machine& machine;
  // Once the model is loaded, they name the device and the context that it got, for any later load.
  EngineOptions options;
  Checkpoint checkpoint;
  Tokenizer tokenizer;
  std::optional<Checkpoint> head;
  std::optional<ChosenTowers> towers;
  const Towers no_towers{};
  std::string tower_format;  // of the back end that runs them
  std::once_flag media_identity_known;
  Digest media_identity;
  std::optional<WeightFiles> files;
  EngineFacts facts;
  Sampling sampling_defaults;
  Revivable<Runtime> runtime;
};

Engine::Parts::Parts(Machine& shared, Checkpoint read, EngineOptions chosen, ParkedState* parked)
    : machine(shared),
      options(std::move(chosen)),
      checkpoint(std::move(read)),
      tokenizer(load_tokenizer(checkpoint, options.tokenizer)) {
  // These take tens of megabytes, and the tokenizer has what it needs of them.
  for (const char* list : {"tokens", "merges", "scores", "token_type"}) {
    checkpoint.metadata.erase(fmt::format("tokenizer.ggml.{}", list));
  }
  towers = choose_towers(machine, checkpoint, tokenizer, options, load_options());
  head = choose_draft_head(machine, checkpoint, options, load_options());
  PlacedModel placed = load_first();
  options.make_room = nullptr;
  const size_t placed_bytes = placed.plan.total_bytes - placed.plan.spare_bytes;
  const ModelFacts shape = placed.model->facts();
  facts = {.architecture = checkpoint.architecture(),
           .backend = placed.backend->description(),
           .gpus = placed.gpus,
           .vocabulary = shape.vocabulary,
           .context = std::min(placed.plan.workload.context, shape.trained_context),
           .pool_context = placed.plan.workload.context,
           .trained_context = shape.trained_context,
           .bytes_per_decoded_token = shape.bytes_per_decoded_token,
           .multiply_adds_per_prompt_token = shape.multiply_adds_per_prompt_token,
           .width = shape.width,
           .memory_bytes = placed_bytes + placed.host_bytes,
           .gpu_bytes = placed.gpus.empty() ? 0 : placed_bytes,
           .cache_bytes = placed.plan.cache_bytes};
  if (towers && towers->towers.vision)
    facts.image_budgets = image_budgets(*towers->towers.vision, options.media, facts.context);
  // A reload keeps them where they are, since their values differ in the last bit from device to device.
  if (towers) {
    towers->needs.may_use_gpu = placed.towers_on_gpu;
    tower_format = (placed.towers_on_gpu ? placed.backend : towers->cpu)->state_format();
  }
  options.context = placed.plan.workload.context;
  options.device.pin_to(placed.gpus);

  std::unique_ptr<Runtime> first = start(std::move(placed), parked);
  files->check_loaded();
  log_loaded(facts, first->placed);
  if (head) logger().info("drafting with the head in {} ({})", head->source(), format_memory(shape.head_bytes));
  if (towers) log_towers(facts, *towers, first->placed.towers_on_gpu);
  log_cache_types(options.cache_types, first->placed.model->state_spec());
  runtime.start(std::move(first), [this] { return start(ModelLoader(machine, checkpoint, load_options()).load()); });
}

PlacedModel Engine::Parts::load_first() {
  files.emplace(checkpoint, head ? &*head : nullptr, towers ? &towers->stored : nullptr);
  {
    ModelLoader loader(machine, checkpoint, load_options());
    if (tokenizer.size() > loader.facts().vocabulary) {
      throw LoadError("{}: the tokenizer has {} tokens, but the model only {}", checkpoint.source(), tokenizer.size(),
                      loader.facts().vocabulary);
    }
    sampling_defaults = default_sampling(checkpoint.metadata, loader.facts());
    try {
      return std::move(loader).load();
    } catch (const LoadError& error) {
      if (!head || asks_for_head(options)) throw;
      logger().info("trying without the draft head: {}", error.what());
    }
  }
  files.reset();
  head.reset();
  return load_first();
}

LoadOptions Engine::Parts::load_options() const {
  return {
      .model =
          ModelOptions{.weights = options.weights, .cache = options.cache_types, .draft_head = head ? &*head : nullptr},
      .device = options.device,
      .workload = {.context = options.context, .sequences = options.parallel, .chunk = options.chunk},
      .cache_mebibytes = options.cache_mebibytes,
      .logit_rows = kLogitRows,
      .drafts = options.drafter->drafts(),
      .towers = towers ? towers->needs : TowerNeeds(),
      .make_room = options.make_room};
}

EncoderOptions Engine::Parts::place_towers(Runtime& started) {
  if (!towers) return {};
  if (!towers->needs.may_use_gpu) return {&towers->towers, towers->cpu.get()};
  Backend& gpu = *started.placed.backend;
  run_self_test({.weight_types = towers->towers.weight_types, .towers = true, .caches = towers->towers.caches}, gpu,
                *towers->cpu);
  started.gpu_towers = load_towers(towers->stored, checkpoint, gpu);
  return {&started.gpu_towers, &gpu};
}

std::optional<Digest> Engine::Parts::parking_identity(const PlacedModel& placed) {
  const StateIdentity model =
      state_identity(checkpoint, head ? &*head : nullptr, *files, *placed.model, *placed.backend);
  const Digest seeing = towers ? tower_stamp(towers->stored, tower_format) : model.stamp;
  if (model.stamp == Digest() || seeing == Digest()) return std::nullopt;
  return model.stamp.then(model.head.hex()).then(seeing.hex());
}

std::unique_ptr<Runtime> Engine::Parts::start(PlacedModel placed, ParkedState* parked) {
  auto started = std::make_unique<Runtime>(Runtime{std::move(placed)});
  Backend& backend = *started->placed.backend;
  const Model& model = *started->placed.model;
  const MemoryPlan& plan = started->placed.plan;
  started->drafters = make_drafters(*options.drafter, backend, model, tokenizer);
  SpeculationOptions speculation{.length = options.draft_length};
  for (const auto& drafter : started->drafters) speculation.drafters.push_back(drafter.get());

  CacheOptions cache{.memory_bytes = plan.cache_bytes};
  if (!options.cache_folder.empty()) {
    cache.disk = DiskOptions{.folder = options.cache_folder,
                             .limit_bytes = static_cast<size_t>(options.cache_folder_mebibytes) << 20,
                             .identity = state_identity(checkpoint, head ? &*head : nullptr, *files, model, backend)};
  }
  if (parked != nullptr && !parked->snapshots.empty()) {
    if (parked->identity == parking_identity(started->placed)) cache.parked = &parked->snapshots;
    if (cache.parked == nullptr) logger().info("dropping the model's snapshots: its files or its device have changed");
  }
  started->scheduler = std::make_unique<Scheduler>(
      backend, model,
      SchedulerOptions{.workload = plan.workload,
                       .request_context = facts.context,
                       .usual_chunk = options.chunk,
                       .queue = options.queue,
                       .stop_tokens = {tokenizer.stop_tokens().begin(), tokenizer.stop_tokens().end()},
                       .suppressed_tokens = suppressed_tokens(checkpoint.metadata, facts.vocabulary),
                       .cache = cache,
                       .spare_bytes = plan.spare_bytes,
                       .log_misses = options.log_cache_misses,
                       .speculation = speculation,
                       .encoder = place_towers(*started),
                       .on_device_lost = [this](const DeviceLostError& error) { runtime.lose(error.what()); },
                       .check_weights = [this] { files->check(); }});
  return started;
}

Engine::Engine(Machine& machine, const EngineOptions& options)
    : Engine(machine, read_model(options.model, settled(options)), options, nullptr) {}

Engine::Engine(Machine& machine, Checkpoint checkpoint, const EngineOptions& options, ParkedState* parked)
    : parts_(std::make_unique<Parts>(machine, std::move(checkpoint), settled(options), parked)) {}

Engine::~Engine() = default;

const Checkpoint& Engine::checkpoint() const { return parts_->checkpoint; }
const Tokenizer& Engine::tokenizer() const { return parts_->tokenizer; }
const EngineFacts& Engine::facts() const { return parts_->facts; }
const Sampling& Engine::sampling_defaults() const { return parts_->sampling_defaults; }
const Towers& Engine::towers() const { return parts_->towers ? parts_->towers->towers : parts_->no_towers; }

Digest Engine::media_identity() const {
  Parts& parts = *parts_;
  if (!parts.towers || parts.options.cache_folder.empty()) return {};
  std::call_once(parts.media_identity_known,
                 [&] { parts.media_identity = tower_identity(parts.towers->stored, parts.tower_format); });
  return parts.media_identity;
}

void Engine::check_health() const {
  parts_->files->check();
  parts_->runtime.use([](const Runtime& /*running*/) {});
}

Activity Engine::activity() const {
  return parts_->runtime.use([](const Runtime& running) { return running.scheduler->activity(); });
}

void Engine::validate(const Request& request) const {
  parts_->files->check();
  parts_->runtime.use([&](const Runtime& running) { running.scheduler->validate(request); });
}

Ticket Engine::submit(Request request, Listener listener) const {
  return parts_->runtime.use(
      [&](const Runtime& running) { return running.scheduler->submit(std::move(request), std::move(listener)); });
}

void Engine::replay(Replay replay) const {
  parts_->runtime.use([&](const Runtime& running) { running.scheduler->replay(std::move(replay)); });
}

ParkedState Engine::park() const {
  return parts_->runtime.use([&](const Runtime& running) {
    std::vector<ParkedSnapshot> snapshots = running.scheduler->park();
    const std::optional<Digest> identity = snapshots.empty() ? std::nullopt : parts_->parking_identity(running.placed);
    parts_->files->check();
    return identity ? ParkedState{*identity, std::move(snapshots)} : ParkedState();
  });
}

void Engine::wait_until_idle() const {
  parts_->runtime.use([](const Runtime& running) { running.scheduler->wait_until_idle(); });
}

}  // namespace weir

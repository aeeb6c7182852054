#include "engine/loading/find_model.h"

#include <algorithm>
#include <utility>

#include "engine/loading/model_loader.h"
#include "engine/sampling/sampling.h"
#include "formats/family_files.h"
#include "models/encoders/encoder.h"
#include "models/families.h"
#include "text/load_tokenizer.h"
#include "text/passages/passage_tokenizer.h"

namespace weir {
namespace {

void check_before_download(Checkpoint checkpoint, const EngineOptions& options) {
  if (is_encoder(checkpoint)) {
    load_passage_tokenizer(checkpoint);
    const std::unique_ptr<Backend> cpu = Machine(1).open_cpu();
    const Encoder bound(checkpoint, *cpu, {.weights = options.weights, .repack = false});
    return;
  }
  load_tokenizer(checkpoint, options.tokenizer);
  // That table may be published as a file of its own.
  if (checkpoint.metadata.get(checkpoint.architecture() + ".embedding_length_per_layer_input", 0) > 0 &&
      checkpoint.find(kLayerEmbeddings) == nullptr)
    return;
  override_rope(options.rope, checkpoint.metadata);
  Machine machine(1);
  const ModelLoader bound(machine, checkpoint, {.model = {.weights = options.weights, .cache = options.cache_types}});
}

void check_headers(HubOptions& hub, const EngineOptions& options) {
  hub.check_model = [&options](Checkpoint checkpoint) { check_before_download(std::move(checkpoint), options); };
}

bool can_use_head(const EngineOptions& options) {
  return options.drafter == nullptr || options.drafter->can_use_head();
}

}  // namespace

void find_companions(HubOptions hub, EngineOptions& options) {
  check_headers(hub, options);
  const auto find = [&](std::filesystem::path& name, FileKind kind) {
    if (!name.empty()) name = locate_model(name.string(), hub, kind).path;
  };
  // The engine refuses a head beside another way of drafting.
  if (can_use_head(options)) find(options.draft_head, FileKind::draft_head);
  for (AdapterFile& adapter : options.adapters) find(adapter.path, FileKind::adapter);
  find(options.embedding_table, FileKind::any);
  find(options.media.projector, FileKind::projector);
}

ModelSource find_model(const std::string& name, HubOptions hub, EngineOptions options, FileKind kind) {
  check_headers(hub, options);
  hub.finds_heads = can_use_head(options) && options.draft_head.empty();
  hub.finds_projectors = options.media.finds_towers && options.media.projector.empty();
  LocatedModel located = locate_model(name, hub, kind);
  options.model = located.path;
  for (const std::filesystem::path& adapter : located.extras.adapters) {
    const auto is_it = [&](const AdapterFile& given) { return given.path == adapter; };
    if (std::none_of(options.adapters.begin(), options.adapters.end(), is_it)) options.adapters.push_back({adapter});
  }
  options.heads_nearby = std::move(located.heads);
  options.media.projectors_nearby = std::move(located.projectors);
  return {name, std::move(options), std::move(located.extras)};
}

Sampling sampling_defaults(const Engine& engine, const OllamaExtras& extras) {
  Sampling sampling = engine.sampling_defaults();
  sampling.temperature = extras.temperature.value_or(sampling.temperature);
  sampling.top_k = std::max(0, extras.top_k.value_or(sampling.top_k));
  sampling.top_p = extras.top_p.value_or(sampling.top_p);
  sampling.min_p = extras.min_p.value_or(sampling.min_p);
  try {
    validate_sampling(sampling, engine.facts().vocabulary);
  } catch (const RequestError& error) {
    throw LoadError("{}: its Modelfile's {}", engine.checkpoint().source(), error.what());
  }
  return sampling;
}

}  // namespace weir

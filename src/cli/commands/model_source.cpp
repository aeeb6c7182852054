#include "cli/commands/model_source.h"

#include <array>
#include <chrono>

#include "cli/terminal/terminal.h"
#include "models/families.h"
#include "protocols/fields/sampling_fields.h"
#include "serving/task.h"

namespace weir {
namespace {

struct DefaultModel {
  const char* name;
  std::optional<WeightType> weights;
};

// docs/commands.md lists them too. The last is published unquantised, and would miss the integer kernels.
constexpr std::array kDefaultModels = {
    DefaultModel{"ggml-org/Qwen3.5-0.8B-GGUF:Q4_0", std::nullopt},
    DefaultModel{"ggml-org/gemma-4-E2B-it-GGUF:Q4_0", std::nullopt},
    DefaultModel{"HuggingFaceTB/SmolLM2-135M-Instruct", WeightType::q8_0},
};

// Redraws one line on a terminal, and adds a line now and then to a log.
class ProgressMeter {
 public:
  ~ProgressMeter() {
    if (line_open_) std::fputc('\n', stderr);
  }

  void show(const DownloadProgress& progress) {
    const auto now = std::chrono::steady_clock::now();
    const bool complete = progress.done == progress.total;
    if (progress.file == file_ && (progress.done == done_ || (!complete && now < next_))) return;
    file_ = progress.file;
    done_ = progress.done;
    next_ = now + std::chrono::milliseconds(redraws_ ? 100 : 5000);
    const std::string line =
        fmt::format("downloading {}: {:.1f} of {:.1f} MB ({}%)", file_, static_cast<double>(done_) / 1e6,
                    static_cast<double>(progress.total) / 1e6, complete ? 100 : done_ * 100 / (progress.total + 1));
    if (!redraws_) return report_note(line);
    line_open_ = !complete;
    write_now(stderr, fmt::format("\r{}\x1b[K{}", printable(line), complete ? "\n" : ""));
  }

 private:
  const bool redraws_ = is_terminal(stderr);
  bool line_open_ = false;
  std::string file_;
  uint64_t done_ = 0;
  std::chrono::steady_clock::time_point next_;
};

// The meter ends its line before anything else is said.
template <typename Work>
void with_progress(HubOptions hub, const Work& work) {
  ProgressMeter meter;
  hub.progress = [&](const DownloadProgress& progress) { meter.show(progress); };
  work(hub);
}

ModelSource find_named_model(const std::string& name, const HubOptions& hub, const EngineOptions& engine,
                             FileKind kind) {
  ModelSource source;
  with_progress(hub, [&](const HubOptions& shown) { source = find_model(name, shown, engine, kind); });
  return source;
}

ModelSource find_default_model(const HubOptions& hub, const EngineOptions& chosen) {
  std::vector<std::string> refusals;
  for (const DefaultModel& model : kDefaultModels) {
    const bool cached = is_model_cached(model.name, hub);
    HubOptions attempt = hub;
    attempt.offline = hub.offline || cached;
    EngineOptions engine = chosen;
    if (!engine.weights) engine.weights = model.weights;
    try {
      ModelSource source = find_named_model(model.name, attempt, engine, FileKind::model);
      for (const std::string& refusal : refusals) report_note(fmt::format("skipped {}", refusal));
      report_note(fmt::format("using {}: it is the first default model that {}; -m picks another", model.name,
                              cached ? "is cached" : "the hub serves"));
      return source;
    } catch (const NotServedError& refusal) {
      refusals.emplace_back(refusal.what());
    }
  }
  throw LoadError("no default model is cached or served, so name a model with -m; the last one tried was {}",
                  refusals.back());
}

void set_defaults(const SamplingFlags& flags, ServedModel& model) {
  Sampling sampling = model.defaults.sampling;
  for (const auto& change : flags.changes) change(sampling);
  if (flags.dry_breakers)
    sampling.dry.breakers = std::make_shared<SequenceBreakers>(model.engine.tokenizer(), *flags.dry_breakers);
  const Json list = {{"samplers", flags.sampler_letters.empty() ? Json(flags.samplers) : Json(flags.sampler_letters)}};
  read_sampling(Field(list), model.engine, Convention::openai, sampling);

  ReplyDefaults& defaults = model.defaults = flags.defaults;
  defaults.sampling = std::move(sampling);
  if (defaults.thinking_budget == 0) defaults.thinking = false;
  if (defaults.thinking_budget.value_or(0) <= 0) defaults.thinking_budget.reset();
  check_defaults(model);
}

}  // namespace

ModelSource find_model_source(const std::string& name, const EngineOptions& engine, FileKind kind) {
  const HubOptions hub = HubOptions::from_environment(families());
  EngineOptions located = engine;
  with_progress(hub, [&](const HubOptions& shown) { find_companions(shown, located); });
  if (name.empty()) return find_default_model(hub, located);
  ModelSource source = find_named_model(name, hub, located, kind);
  if (std::error_code ignored; std::filesystem::exists(name, ignored)) {
    const std::filesystem::path path = std::filesystem::absolute(name).lexically_normal();
    source.name = (path.has_filename() ? path : path.parent_path()).filename();
  }
  return source;
}

ModelSource find_model_alone(const ModelFlags& flags) {
  EngineOptions engine = flags.engine;
  engine.drafter = &find_drafter("none");
  engine.media.finds_towers = false;
  return find_model_source(flags.name, engine);
}

ModelRecipe make_recipe(ModelSource source, const ModelSettings& settings, std::vector<std::string> media_domains) {
  return {std::move(source), settings.model.chat_template,
          [flags = settings.sampling, domains = std::move(media_domains)](ServedModel& model) {
            set_defaults(flags, model);
            model.media_domains = domains;
          }};
}

ModelRecipe find_recipe(const ModelSettings& settings) {
  return make_recipe(find_model_source(settings.model.name, settings.model.engine), settings);
}

}  // namespace weir

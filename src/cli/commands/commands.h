// The commands and their options. Each returns its exit status, or throws.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/access.h"
#include "server/http.h"
#include "serving/catalog/catalog.h"

namespace weir {

struct ModelFlags {
  std::string name;      // a file, a folder or a hub name; empty takes the default
  EngineOptions engine;  // without its `model`
  int threads = 0;
  TemplateChoice chat_template;

  // The settings that fit only one model.
  void take_files_of(const ModelFlags& other) {
    chat_template = other.chat_template;
    engine.tokenizer = other.engine.tokenizer;
    engine.draft_head = other.engine.draft_head;
    engine.adapters = other.engine.adapters;
    engine.embedding_table = other.engine.embedding_table;
    engine.rope = other.engine.rope;
    engine.media.projector = other.engine.media.projector;
  }
};

struct SamplingFlags {
  ReplyDefaults defaults;  // but for these, which need the model:
  std::vector<std::function<void(Sampling&)>> changes;
  std::optional<std::vector<std::string>> dry_breakers;
  std::vector<std::string> samplers;  // the names of those that run
  std::string sampler_letters;        // or their letters
};

struct ModelSettings {
  ModelFlags model;
  SamplingFlags sampling;
};

struct RunOptions : ModelSettings {
  std::optional<std::string> prompt;
  std::vector<std::string> files;  // "-" is standard input
  std::string system;
};

struct ServeOptions : ModelSettings {
  HttpOptions http;
  AccessOptions access;
  std::string alias;
  std::vector<std::string> media_domains;
  std::chrono::milliseconds ping_interval = std::chrono::seconds(10);
  std::chrono::milliseconds shutdown_patience = std::chrono::seconds(120);
  bool verbose = false;

  std::filesystem::path models_folder;
  std::string presets;  // a file
  int most_models = 4;
  Stay idle_stay = kForEver;
  std::vector<std::string> arguments;  // that gave all this, as weir's own flags

  bool has_library() const { return !models_folder.empty() || !presets.empty(); }
  bool has_default_model() const { return !model.name.empty() || !has_library(); }
};

struct LaunchOptions {
  std::string agent;
  ServeOptions serve;
  bool names_port = false;
  std::vector<std::string> agent_arguments;
};

struct BenchOptions {
  ModelFlags model;
  int prompt_tokens = 512;
  int generated_tokens = 64;
  int repetitions = 3;
};

struct QualityOptions {
  ModelFlags model;
  std::string file;  // "-" is standard input
  int piece_tokens = 2048;
  int pieces = 4;
  std::vector<CacheTypes> types;
  bool raw = false;
  bool json = false;
};

struct InspectOptions {
  ModelFlags model;
  bool tensors = false;
  bool chat_template = false;
};

int run_command(const RunOptions& options);
int serve_command(const ServeOptions& options);
int launch_command(const LaunchOptions& options);
int bench_command(const BenchOptions& options);
int quality_command(const QualityOptions& options);
int pull_command(const ModelFlags& flags);
int list_command();
int remove_command(const std::vector<std::string>& names);
int inspect_command(const InspectOptions& options);
int devices_command(bool check);

// Parses the arguments, and runs the command that they name.
int dispatch_command(std::vector<std::string> arguments);

}  // namespace weir

// The commands and their options. Each returns its exit status, or throws.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "server/access.h"
#include "server/http.h"
#include "serving/served_model.h"

namespace weir {

struct ModelFlags {
  std::string name;      // a file, a folder or a hub name; empty takes the default
  EngineOptions engine;  // without its `model`
  int threads = 0;
  TemplateChoice chat_template;
};

struct SamplingFlags {
  ReplyDefaults defaults;  // but for these, which need the model:
  std::vector<std::function<void(Sampling&)>> changes;
  std::optional<std::vector<std::string>> dry_breakers;
  std::vector<std::string> samplers;  // the names of those that run
  std::string sampler_letters;        // or their letters
};

struct RunOptions {
  ModelFlags model;
  SamplingFlags sampling;
  std::optional<std::string> prompt;
  std::vector<std::string> files;  // "-" is standard input
  std::string system;
};

struct ServeOptions {
  ModelFlags model;
  SamplingFlags sampling;
  HttpOptions http;
  AccessOptions access;
  std::string alias;
  std::vector<std::string> media_domains;
  std::chrono::milliseconds ping_interval = std::chrono::seconds(10);
  std::chrono::milliseconds shutdown_patience = std::chrono::seconds(120);
  bool verbose = false;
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

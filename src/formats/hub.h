// From what a user types after -m to files on this machine, by way of the Hugging Face hub and its standard cache.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace weir {

// The model is not cached, and the hub does not serve it: it is unknown or gated, or the hub is out of reach.
class NotServedError : public LoadError {
 public:
  using LoadError::LoadError;
};

struct DownloadProgress {
  std::string_view file;  // its name in the repository
  uint64_t done = 0;      // bytes, those of earlier attempts included
  uint64_t total = 0;
};

struct HubOptions {
  std::string endpoint;
  std::filesystem::path cache;
  std::string token;
  bool offline = false;
  // Called often while a file arrives, last with done == total. What it throws ends the download, which can be resumed.
  std::function<void(const DownloadProgress&)> progress;
  int stall_seconds = 30;  // how long the hub may stay silent

  // Reads HF_HOME, HF_HUB_CACHE, HF_ENDPOINT, HF_TOKEN and HF_HUB_OFFLINE as huggingface_hub does.
  static HubOptions from_environment();
};

// `name` is a file, a folder, "org/repo" or "org/repo:QUANT". Downloads what is missing, and returns the path for
// read_checkpoint(). Throws NotServedError or LoadError.
std::filesystem::path locate_model(std::string_view name, const HubOptions& options);

struct CachedModel {
  std::string name;  // as locate_model() takes it
  uint64_t bytes = 0;
};

// The whole GGUF models in the cache, and its whole snapshots of a supported family. Never uses the network.
std::vector<CachedModel> list_cached_models(const HubOptions& options);

// Whether the cache holds all files of "org/repo" or "org/repo:QUANT". Never uses the network.
bool is_model_cached(std::string_view name, const HubOptions& options);

}  // namespace weir

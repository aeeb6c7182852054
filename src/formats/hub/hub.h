// From what a user types after -m to files on this machine: in place, in Ollama's store, or by way of the Hugging Face
// hub and its standard cache.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "formats/checkpoint.h"
#include "formats/hub/ollama_store.h"
#include "formats/model_files.h"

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

void sleep_seconds(int seconds);

struct HubOptions {
  Families families;  // whose files are worth a download
  std::string endpoint;
  std::filesystem::path cache;
  std::string token;
  bool offline = false;
  // Called often while a file arrives, last with done == total. What it throws ends the download, which can be resumed.
  std::function<void(const DownloadProgress&)> progress;
  int stall_seconds = 30;                                  // how long the hub may stay silent
  std::function<void(int seconds)> sleep = sleep_seconds;  // between attempts
  // If set, a GGUF's headers are fetched and read before the rest. For a model this then gets them, with made-up
  // weights, and throws LoadError if it could not run.
  std::function<void(Checkpoint)> check_model;
  std::vector<std::filesystem::path> ollama_stores;
  bool finds_heads = false;       // see LocatedModel; one is downloaded with a GGUF model that has none of its own
  bool finds_projectors = false;  // likewise
  bool takes_paths = true;        // false for a name that a client gave

  // Reads HF_HOME, HF_HUB_CACHE, HF_ENDPOINT, HF_TOKEN and HF_HUB_OFFLINE as huggingface_hub does, and OLLAMA_MODELS.
  static HubOptions from_environment(Families families);
};

struct LocatedModel {
  std::filesystem::path path;                // for read_checkpoint(), or an adapter's file or folder
  OllamaExtras extras;                       // empty unless it is Ollama's
  std::vector<std::filesystem::path> heads;  // files that may be its draft head, the likeliest first
  // Likewise. A file that is named by its path has none: nothing would tell another model's from its own.
  std::vector<std::filesystem::path> projectors;
};

// `name` is a file, a folder, a hub name or URL, or one of Ollama's names. Downloads what is missing. Throws
// NotServedError or LoadError.
LocatedModel locate_model(std::string_view name, const HubOptions& options, FileKind kind = FileKind::model);

// None of the following uses the network.

// Whether the cache holds all files of "org/repo" or "org/repo:QUANT".
bool is_model_cached(std::string_view name, const HubOptions& options);

struct CachedModel {
  std::string name;  // as locate_model() takes it
  uint64_t bytes = 0;
  std::optional<FileKind> kind = FileKind::model;  // nothing for files that weir has no use for
  bool is_whole = true;
  bool is_own = false;              // weir downloaded its weights, and not another program that shares the cache
  std::filesystem::path path = {};  // as locate_model() gives it, for a whole one
};

// The GGUF files in the cache, its adapters, its snapshots of a supported family, and its unfinished downloads.
std::vector<CachedModel> list_cached_models(const HubOptions& options);

enum class Removable { any, own };  // `own` leaves every file that weir did not download

// Removes one of those from the cache, and returns the bytes that this frees. Throws LoadError.
uint64_t remove_cached_model(std::string_view name, const HubOptions& options, Removable removable = Removable::any);

}  // namespace weir

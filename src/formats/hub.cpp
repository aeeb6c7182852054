#include "formats/hub.h"

#include <algorithm>
#include <optional>

#include "base/log.h"
#include "formats/hub/listing.h"
#include "formats/hub/repository_cache.h"
#include "formats/model_files.h"
#include "formats/safetensors.h"
#include "formats/snapshot.h"

namespace weir {
namespace {

constexpr int kDeepestRepositoryFolder = 16;

struct HubName {
  std::string repository;
  std::string quant;
};

// The hub's own rule for each half of "org/repo".
bool is_name_part(std::string_view part) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
  constexpr std::string_view kInner = "-.";
  constexpr size_t kNone = std::string_view::npos;
  return !part.empty() && part.size() <= 96 && part.find_first_not_of(kAllowed) == kNone && part.find("--") == kNone &&
         part.find("..") == kNone && kInner.find(part.front()) == kNone && kInner.find(part.back()) == kNone;
}

std::optional<HubName> parse_hub_name(std::string_view name) {
  const std::string_view repository = name.substr(0, name.find(':'));
  const size_t slash = repository.find('/');
  if (slash == std::string_view::npos || !is_name_part(repository.substr(0, slash)) ||
      !is_name_part(repository.substr(slash + 1)))
    return std::nullopt;
  if (repository == name) {
    if (name.ends_with(".gguf") || name.ends_with(".safetensors")) return std::nullopt;
    return HubName{.repository = std::string(name)};
  }
  const std::string_view quant = name.substr(repository.size() + 1);
  if (!stays_inside(quant)) return std::nullopt;
  return HubName{std::string(repository), std::string(quant)};
}

bool wants_snapshot(const HubName& name, const FileNames& files) { return name.quant.empty() && holds_snapshot(files); }

std::optional<std::filesystem::path> find_cached(const HubName& name, const RepositoryCache& cache) try {
  std::optional<std::filesystem::path> folder = cache.main_snapshot();
  if (!folder) return std::nullopt;
  const FileNames files = list_files(*folder, kDeepestRepositoryFolder);
  const auto all_present = [&](const auto& names) {
    return std::all_of(names.begin(), names.end(), [&](const std::string& file) { return files.contains(file); });
  };
  if (wants_snapshot(name, files))
    return files.contains(kTokenizerFile) && all_present(weight_files(*folder)) ? folder : std::nullopt;
  const std::string first = choose_gguf(files, name.quant, name.repository);
  return all_present(shard_names(first)) ? std::optional(*folder / first) : std::nullopt;
} catch (const LoadError&) {
  return std::nullopt;
} catch (const std::filesystem::filesystem_error&) {
  return std::nullopt;
}

// The weights come last, so a snapshot that has them is whole, and an unsupported model costs no long download.
void fetch_snapshot(const Listing& listing, const RepositoryCache& cache) {
  const std::filesystem::path folder = cache.snapshot(listing.commit);
  cache.fetch(listing, kConfigFile);
  check_snapshot_config(folder);
  for (const char* extra : kSnapshotExtras) {
    if (listing.files.contains(extra)) cache.fetch(listing, extra);
  }
  cache.fetch(listing, listing.files.contains(kWeightsFile) ? kWeightsFile : kWeightsIndexFile);
  for (const std::string& shard : weight_files(folder)) cache.fetch(listing, shard);
}

std::filesystem::path fetch_model(const HubName& name, const RepositoryCache& cache, const HubOptions& options) try {
  const Listing listing = list_repository(name.repository, options);
  FileNames files;
  for (const auto& entry : listing.files) files.insert(entry.first);

  std::filesystem::path path = cache.snapshot(listing.commit);
  if (wants_snapshot(name, files)) {
    fetch_snapshot(listing, cache);
  } else if (gguf_models(files).empty()) {
    if (holds_snapshot(files))
      throw LoadError("{}: holds safetensors and no GGUF model; leave out :{}", name.repository, name.quant);
    throw LoadError("{}: holds neither a GGUF model nor config.json with safetensors", name.repository);
  } else {
    const std::string first = choose_gguf(files, name.quant, name.repository);
    for (const std::string& shard : shard_names(first)) cache.fetch(listing, shard);
    path /= first;
  }
  cache.set_main(listing);
  return path;
} catch (const std::filesystem::filesystem_error& error) {
  throw LoadError("{}: {}", error.path1().string(), error.code().message());
}

}  // namespace

std::filesystem::path locate_model(std::string_view name, const HubOptions& options) {
  std::error_code failure;
  if (std::filesystem::exists(name, failure)) return name;
  const std::optional<HubName> hub_name = parse_hub_name(name);
  if (!hub_name) throw LoadError("{}: {}", name, failure ? failure.message() : "no such file or folder");

  const RepositoryCache cache(hub_name->repository, options);
  const std::optional<std::filesystem::path> cached = find_cached(*hub_name, cache);
  const std::string_view owner = name.substr(0, name.find('/'));
  if (!cached && hub_name->quant.empty() && std::filesystem::is_directory(owner, failure))
    throw NotServedError("{}: no such file in the folder {}; for the hub's model, run from elsewhere", name, owner);
  if (options.offline) {
    if (!cached) throw NotServedError("{}: no such file or folder, not in the cache, and HF_HUB_OFFLINE is set", name);
    return *cached;
  }
  try {
    return fetch_model(*hub_name, cache, options);
  } catch (const NotServedError& error) {
    if (!cached) throw;
    logger().warn("{}; using the cached copy", error.what());
    return *cached;
  }
}

bool is_model_cached(std::string_view name, const HubOptions& options) {
  const std::optional<HubName> hub_name = parse_hub_name(name);
  return hub_name && find_cached(*hub_name, RepositoryCache(hub_name->repository, options));
}

}  // namespace weir

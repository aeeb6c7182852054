#include "formats/hub.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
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

// "Q4_K_M" if that picks the file, and else its whole name.
std::string shortest_quant(const FileNames& files, const std::string& model) {
  const std::string stem =
      model.substr(0, shard_names(model).size() > 1 ? model.rfind("-00001-of-") : model.rfind('.'));
  const std::string quant = stem.substr(stem.find_last_of("-./") + 1);
  try {
    return !quant.empty() && choose_gguf(files, quant, model) == model ? quant : model;
  } catch (const LoadError&) {
    return model;
  }
}

void add_cached_models(const std::string& repository, const HubOptions& options, std::vector<CachedModel>& models) try {
  const RepositoryCache cache(repository, options);
  const std::optional<std::filesystem::path> folder = cache.main_snapshot();
  if (!folder) return;
  const FileNames files = list_files(*folder, kDeepestRepositoryFolder);
  const auto add = [&](const std::string& name, const auto& parts) {
    CachedModel& model = models.emplace_back(CachedModel{name});
    for (const std::string& part : parts) model.bytes += file_size(*folder / part);
  };
  for (const std::string& model : gguf_models(files)) {
    const std::string quant = shortest_quant(files, model);
    if (find_cached({repository, quant}, cache)) add(fmt::format("{}:{}", repository, quant), shard_names(model));
  }
  if (!holds_snapshot(files) || !find_cached({repository}, cache)) return;
  check_snapshot_config(*folder);
  add(repository, weight_files(*folder));
} catch (const LoadError& error) {
  logger().debug("not listed: {}", error.what());
}

}  // namespace

std::vector<CachedModel> list_cached_models(const HubOptions& options) {
  constexpr std::string_view kPrefix = "models--";
  std::vector<CachedModel> models;
  if (!exists(options.cache)) return models;
  for (const auto& entry : std::filesystem::directory_iterator(options.cache)) {
    const std::string folder = entry.path().filename();
    if (!folder.starts_with(kPrefix)) continue;
    const std::string repository = boost::replace_first_copy(folder.substr(kPrefix.size()), "--", "/");
    if (parse_hub_name(repository)) add_cached_models(repository, options, models);
  }
  std::sort(models.begin(), models.end(),
            [](const auto& first, const auto& second) { return first.name < second.name; });
  return models;
}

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

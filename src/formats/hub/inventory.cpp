// Names what the cache holds.
#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <set>

#include "base/log.h"
#include "formats/hub/choice.h"
#include "formats/snapshot/safetensors.h"

namespace weir {
namespace {

// "Q4_K_M" if that picks the file, and else its whole name.
std::string shortest_quant(const FileNames& files, const std::string& model) {
  const std::string stem = gguf_stem(model);
  const std::string quant = stem.substr(stem.find_last_of("-./") + 1);
  try {
    return !quant.empty() && choose_gguf(files, quant, model) == model ? quant : model;
  } catch (const LoadError&) {
    return model;
  }
}

// `file` is empty for a snapshot.
std::string spelling_of(const HubName& place, const FileNames& files, const std::string& file) {
  if (place.revision == kMainRevision)
    return file.empty() ? place.repository : place.repository + ":" + shortest_quant(files, file);
  const std::string revision = escape_url(place.revision);
  if (file.empty()) return fmt::format("hf.co/{}/tree/{}", place.repository, revision);
  return fmt::format("hf.co/{}/blob/{}/{}", place.repository, revision, escape_url_path(file));
}

void add_whole_models(const HubName& place, const std::filesystem::path& folder, const HubOptions& options,
                      std::vector<CachedModel>& models) try {
  const RepositoryCache cache(place.repository, options.cache);
  const FileNames files = list_files(folder, kDeepestRepositoryFolder);
  const auto add = [&](const std::string& file, std::optional<FileKind> kind, const auto& parts) {
    if (!std::all_of(parts.begin(), parts.end(), [&](const std::string& part) { return files.contains(part); })) return;
    CachedModel& model = models.emplace_back(CachedModel{.name = spelling_of(place, files, file), .kind = kind});
    model.path = file.empty() ? folder : folder / file;
    for (const std::string& part : parts) model.bytes += file_size(folder / part);
    model.is_own =
        std::all_of(parts.begin(), parts.end(), [&](const auto& part) { return cache.is_own(folder / part); });
  };
  const std::vector<std::string> gguf = gguf_models(files);
  for (const std::string& file : gguf_files(files)) {
    const bool is_model = std::binary_search(gguf.begin(), gguf.end(), file);
    add(file, is_model ? FileKind::model : kind_by_name(file), shard_names(file));
  }
  if (holds_peft_adapter(files)) add({}, FileKind::adapter, FileNames{kPeftWeightsFile});
  if (holds_snapshot(files) && find_cached(place, options, FileKind::any))
    add({}, snapshot_kind(folder, options.families), weight_files(folder));
} catch (const LoadError& error) {
  logger().debug("not listed: {}", error.what());
}

void add_repository(const std::string& repository, const HubOptions& options, std::vector<CachedModel>& models) {
  const RepositoryCache cache(repository, options.cache);
  std::set<std::filesystem::path> seen;
  for (const std::string& revision : cache.revisions()) {
    if (const auto folder = cache.snapshot_of(revision); folder && seen.insert(*folder).second)
      add_whole_models({.repository = repository, .revision = revision}, *folder, options, models);
  }
  if (!is_directory(cache.unfinished())) return;
  for (const std::string& file : list_files(cache.unfinished(), kDeepestRepositoryFolder)) {
    const bool is_of_snapshot = file.ends_with(".safetensors") || file.ends_with(".json") || file.ends_with(".jinja");
    models.push_back({.name = is_of_snapshot ? repository : fmt::format("{}:{}", repository, file),
                      .bytes = file_size(cache.unfinished() / file),
                      .is_whole = false});
  }
}

}  // namespace

std::vector<CachedModel> list_cached_models(const HubOptions& options) {
  std::vector<CachedModel> models;
  if (!exists(options.cache)) return models;
  for (const auto& entry : std::filesystem::directory_iterator(options.cache)) {
    const std::string folder = entry.path().filename();
    if (!folder.starts_with(kRepositoryPrefix)) continue;
    const std::string repository = boost::replace_first_copy(folder.substr(kRepositoryPrefix.size()), "--", "/");
    if (parse_hub_name(repository)) add_repository(repository, options, models);
  }
  std::stable_sort(models.begin(), models.end(),
                   [](const auto& first, const auto& second) { return first.name < second.name; });
  return models;
}

}  // namespace weir

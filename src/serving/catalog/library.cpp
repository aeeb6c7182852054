#include "serving/catalog/library.h"

#include <algorithm>
#include <set>

#include "base/log.h"
#include "models/families.h"

namespace weir {
namespace {

constexpr size_t kLongestModelName = 1024;

std::string_view without_latest(std::string_view name) {
  constexpr std::string_view kLatest = ":latest";
  return name.ends_with(kLatest) ? name.substr(0, name.size() - kLatest.size()) : name;
}

bool is_same_file(const std::filesystem::path& first, const std::filesystem::path& second) {
  std::error_code absent;
  return equivalent(first, second, absent);
}

void add_folder(const std::filesystem::path& folder, std::vector<LibraryEntry>& entries) try {
  // Each file counts for itself, whatever the others are called.
  for (const std::string& file : gguf_files(list_files(folder, 0))) {
    if (gguf_models({file}).empty() && shard_names(file).size() == 1) continue;
    entries.push_back({gguf_stem(file), folder / file, ModelOrigin::folder});
  }
  std::set<std::filesystem::path> inner;
  for (const auto& entry : std::filesystem::directory_iterator(folder))
    if (std::error_code broken; entry.is_directory(broken)) inner.insert(entry.path());
  for (const std::filesystem::path& path : inner) entries.push_back({path.filename(), path, ModelOrigin::folder});
} catch (const std::runtime_error& error) {
  logger().warn("cannot list the models: {}", error.what());
}

void add_stores(const HubOptions& hub, std::vector<LibraryEntry>& entries) try {
  for (const CachedModel& model : list_cached_models(hub))
    if (model.is_whole && model.kind == FileKind::model)
      entries.push_back({model.name, model.path, model.is_own ? ModelOrigin::download : ModelOrigin::shared_download});
  for (const OllamaEntry& entry : list_ollama_entries(hub.ollama_stores)) {
    try {
      entries.push_back({entry.name.shortest(), entry.read().weights, ModelOrigin::ollama});
    } catch (const LoadError& error) {
      logger().debug("not listed: {}", error.what());
    }
  }
} catch (const std::filesystem::filesystem_error& error) {
  logger().warn("cannot list the downloads: {}", error.what());
}

// Where a name such as "gemma4:e4b" or "org/repo" leads, among the downloads.
std::filesystem::path path_of_download(std::string_view name, HubOptions hub) try {
  hub.offline = true;
  hub.takes_paths = false;
  return locate_model(name, hub).path;
} catch (const LoadError&) {
  return {};
}

}  // namespace

Library::Library(LibraryOptions options) : options_(std::move(options)) {
  if (options_.folder.empty()) return;
  list_files(options_.folder, 0);
  options_.folder = absolute(options_.folder);
}

std::vector<LibraryEntry> Library::candidates() const {
  std::vector<LibraryEntry> entries = options_.named;
  if (!options_.folder.empty()) add_folder(options_.folder, entries);
  if (options_.hub) add_stores(*options_.hub, entries);
  return entries;
}

std::vector<LibraryEntry> Library::list() const {
  std::vector<LibraryEntry> entries = candidates();
  std::set<std::string> names;
  std::erase_if(entries, [&](const LibraryEntry& entry) {
    const bool runs = entry.origin == ModelOrigin::named || card(entry);
    return !runs || !names.emplace(without_latest(entry.name)).second;
  });
  return entries;
}

std::optional<LibraryEntry> Library::find(std::string_view name) const {
  if (name.empty() || name.size() > kLongestModelName) return std::nullopt;
  std::error_code absent;
  const auto has_name = [&](const LibraryEntry& entry) {
    return without_latest(entry.name) == without_latest(name) && (!is_directory(entry.path, absent) || card(entry));
  };
  if (const auto found = std::ranges::find_if(options_.named, has_name); found != options_.named.end()) return *found;
  const std::vector<LibraryEntry> entries = candidates();
  auto found = std::ranges::find_if(entries, has_name);
  if (found == entries.end() && options_.hub) {
    const std::filesystem::path path = path_of_download(without_latest(name), *options_.hub);
    found = std::ranges::find_if(entries, [&](const LibraryEntry& entry) { return is_same_file(entry.path, path); });
  }
  return found == entries.end() ? std::nullopt : std::optional(*found);
}

std::optional<ModelCard> Library::card(const LibraryEntry& entry) const {
  std::error_code gone;
  const auto modified = last_write_time(entry.path, gone);
  {
    const std::lock_guard lock(mutex_);
    const auto known = cards_.find(entry.path);
    // A folder's time does not tell that its files are now whole.
    if (known != cards_.end() && known->second.modified == modified &&
        (known->second.card || !is_directory(entry.path, gone)))
      return known->second.card;
  }
  std::optional<ModelCard> card;
  try {
    card = read_card(read_checkpoint(entry.path, families()));
  } catch (const LoadError& error) {
    logger().debug("not listed: {}", error.what());
  }
  const std::lock_guard lock(mutex_);
  cards_[entry.path] = {modified, card};
  return card;
}

}  // namespace weir

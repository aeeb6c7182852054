// Takes one download out of the cache. All that is to go is found and checked before anything goes.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "formats/hub/choice.h"
#include "formats/snapshot/snapshot.h"

namespace weir {
namespace {

namespace fs = std::filesystem;
using Paths = std::set<fs::path>;

// Files and links, broken ones too. No link is followed.
Paths entries_under(const fs::path& folder) {
  Paths found;
  if (!fs::is_directory(folder)) return found;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder))
    if (entry.is_symlink() || !entry.is_directory()) found.insert(entry.path());
  return found;
}

bool is_snapshot_file(const std::string& name) {
  return name == kConfigFile || name == kWeightsIndexFile ||
         std::find(kSnapshotExtras.begin(), kSnapshotExtras.end(), name) != kSnapshotExtras.end() ||
         (name.ends_with(".safetensors") && name.find('/') == std::string::npos && name != kPeftWeightsFile);
}

FileNames shards_of(const std::vector<std::string>& firsts) {
  FileNames names;
  for (const std::string& first : firsts)
    for (const std::string& shard : shard_names(first)) names.insert(shard);
  return names;
}

// Other programs keep their own models in the same cache.
bool holds_supported_config(const fs::path& folder, Families families) try {
  snapshot_kind(folder, families);
  return true;
} catch (const LoadError&) {
  return false;
}

class Removal {
 public:
  Removal(const HubName& name, const HubOptions& options, Removable removable)
      : name_(name), options_(options), removable_(removable), cache_(name.repository, options.cache) {}

  // Nothing if the cache has no such download.
  std::optional<uint64_t> run() const {
    const bool takes_any = removable_ == Removable::any;
    const Paths folders = folders_of_revision();
    Paths doomed;
    const FileNames names = chosen_names(folders);
    for (const fs::path& folder : folders) {
      for (const std::string& name : names)
        if (is_present(folder / name) && (takes_any || cache_.is_own(folder / name))) doomed.insert(folder / name);
    }

    Paths others = entries_under(cache_.folder() / "snapshots");
    others.merge(entries_under(cache_.unfinished()));
    Paths blobs;
    for (const fs::path& pointer : doomed) {
      others.erase(pointer);
      if (const auto blob = cache_.blob_of(pointer)) blobs.insert(*blob);
    }
    for (const fs::path& pointer : others)
      if (const auto blob = cache_.blob_of(pointer)) blobs.erase(*blob);
    // With the last name go the parts that other programs left, which have none.
    if (others.empty() && takes_any) blobs = entries_under(cache_.folder() / "blobs");
    if (doomed.empty() && blobs.empty()) return std::nullopt;

    for (const fs::path& blob : blobs) {
      if (cache_.is_being_written(blob.stem()))
        throw LoadError("{}: a download into it is running; stop that first", name_.repository);
    }
    for (const fs::path& blob : blobs)
      if (const fs::path receipt = cache_.receipt(blob.filename()); is_present(receipt)) doomed.insert(receipt);
    doomed.merge(blobs);
    for (const fs::path& path : doomed) require_inside(path);
    uint64_t freed = 0;
    for (const fs::path& path : doomed) {
      if (fs::is_regular_file(fs::symlink_status(path))) freed += fs::file_size(path);
      fs::remove(path);
    }
    if (others.empty() && entries_under(cache_.folder() / "blobs").empty()) fs::remove_all(cache_.folder());
    return freed;
  }

 private:
  // The main branch owns the commits that it has left behind.
  Paths folders_of_revision() const {
    Paths folders{cache_.unfinished()};
    if (const fs::path all = cache_.folder() / "snapshots"; name_.revision == kMainRevision && fs::is_directory(all)) {
      for (const fs::directory_entry& entry : fs::directory_iterator(all)) folders.insert(entry.path());
      for (const std::string& revision : cache_.revisions()) folders.erase(cache_.snapshot_of(revision).value_or(""));
    }
    if (const auto own = cache_.snapshot_of(name_.revision)) folders.insert(*own);
    return folders;
  }

  FileNames chosen_names(const Paths& folders) const {
    FileNames files;
    for (const fs::path& folder : folders) {
      for (const fs::path& entry : entries_under(folder)) files.insert(entry.lexically_relative(folder).string());
    }
    if (name_.quant.empty() && name_.folder.empty()) {
      if (std::any_of(folders.begin(), folders.end(),
                      [&](const fs::path& folder) { return holds_supported_config(folder, options_.families); })) {
        std::erase_if(files, [](const std::string& file) { return !is_snapshot_file(file); });
        return files;
      }
      if (files.contains(kPeftConfigFile)) return {kPeftConfigFile, kPeftWeightsFile};
    }
    if (!name_.folder.empty())
      std::erase_if(files, [&](const std::string& file) { return !file.starts_with(name_.folder + "/"); });
    const std::vector<std::string> all = gguf_files(files);
    if (all.empty() && !files.contains(name_.quant)) return {};
    if (!name_.quant.empty()) return shards_of({choose_gguf(files, name_.quant, name_.repository)});
    // An only model takes along what was downloaded with it.
    const auto is_companion = [](const std::string& file) {
      return kind_by_name(file) == FileKind::projector || kind_by_name(file) == FileKind::draft_head;
    };
    if (all.size() > 1 && std::count_if(all.begin(), all.end(), is_companion) + 1 != std::ssize(all))
      throw LoadError("{}: name the file to remove after a colon, out of {}", name_.repository, fmt::join(all, ", "));
    return shards_of(all);
  }

  void require_inside(const fs::path& path) const {
    const fs::path real = fs::canonical(path.parent_path());
    if (*real.lexically_relative(fs::canonical(options_.cache)).begin() == "..")
      throw LoadError("{}: {} lies outside the cache, so nothing was removed", name_.repository, real.string());
  }

  const HubName& name_;
  const HubOptions& options_;
  Removable removable_;
  RepositoryCache cache_;
};

}  // namespace

uint64_t remove_cached_model(std::string_view name, const HubOptions& options, Removable removable) try {
  const std::optional<OllamaName> ollama_name = parse_ollama_name(name);
  const bool is_ollamas = ollama_name && find_ollama_entry(*ollama_name, options.ollama_stores);
  const std::optional<HubName> hub_name = parse_hub_name(name, options.endpoint);
  // Such a name means Ollama's model to every other command. A plain "org/repo" means the cache's, if that has one.
  if (!is_ollamas || (hub_name && !hub_name->names_hub)) {
    std::vector<HubName> candidates = repositories_for_short_name(name);
    if (candidates.empty() && hub_name) candidates.push_back(*hub_name);
    for (const HubName& candidate : candidates)
      if (const std::optional<uint64_t> freed = Removal(candidate, options, removable).run()) return *freed;
  }
  if (is_ollamas) throw LoadError("{}: belongs to Ollama, whose store weir only reads; use `ollama rm`", name);
  throw LoadError("{}: is none of the downloads in {}; `weir list` names them", name, options.cache.string());
} catch (const fs::filesystem_error& error) {
  throw LoadError("{}: {}", error.path1().string(), error.code().message());
}

}  // namespace weir

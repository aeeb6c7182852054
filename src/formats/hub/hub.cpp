#include "formats/hub/hub.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "formats/family_files.h"
#include "formats/hub/choice.h"
#include "formats/hub/header_check.h"
#include "formats/snapshot/safetensors.h"
#include "formats/snapshot/snapshot.h"

namespace weir {
namespace {

// One name's way from the hub into the cache.
class Fetch {
 public:
  Fetch(const HubName& name, const HubOptions& options, FileKind kind, bool has_cached_copy)
      : name_(name),
        kind_(kind),
        cache_(name.repository, options.cache),
        client_(name.repository, options, has_cached_copy),
        listing_(list_repository(client_, name.revision)),
        folder_(cache_.snapshot(listing_.commit)) {}

  std::filesystem::path run() try {
    FileNames files;
    for (const auto& entry : listing_.files) files.insert(entry.first);
    const FileChoice choice = choose_files(name_, files, kind_);
    if (choice.layout == FileLayout::gguf) {
      std::filesystem::path model = fetch_gguf(choice.first, kind_);
      if (kind_by_name(choice.first) != FileKind::model) return model;
      if (client_.options().finds_heads) fetch_head(model, heads_for(files, choice.first));
      if (client_.options().finds_projectors) fetch_projector(projectors_for(files, choice.first));
      return model;
    }
    if (choice.layout == FileLayout::snapshot) {
      fetch_snapshot();
    } else {
      for (const char* file : {kPeftConfigFile, kPeftWeightsFile}) fetch(file);
    }
    cache_.set_revision(name_.revision, listing_);
    return folder_;
  } catch (const std::filesystem::filesystem_error& error) {
    throw LoadError("{}: {}", error.path1().string(), error.code().message());
  }

 private:
  void fetch(const std::string& file, std::string_view start = {}) { cache_.fetch(client_, listing_, file, start); }

  // The weights come last, so a snapshot that has them is whole, and an unsupported model costs no long download.
  void fetch_snapshot() {
    const CheckpointPart part =
        kind_ == FileKind::model || kind_ == FileKind::projector ? CheckpointPart::model : CheckpointPart::draft_head;
    fetch(kConfigFile);
    check_snapshot_config(folder_, client_.options().families, part);
    for (const char* extra : kSnapshotExtras) {
      if (listing_.files.contains(extra)) fetch(extra);
    }
    check_snapshot_config(folder_, client_.options().families, part);  // an extra can rule it out too
    fetch(listing_.files.contains(kWeightsFile) ? kWeightsFile : kWeightsIndexFile);
    for (const std::string& shard : weight_files(folder_)) fetch(shard);
  }

  // The model runs without it.
  void fetch_head(const std::filesystem::path& model, const std::vector<std::string>& heads) try {
    if (heads.empty()) return;
    try {
      read_checkpoint(model, client_.options().families, CheckpointPart::draft_head);
    } catch (const NoDraftHeadError&) {
      fetch_gguf(heads.front(), FileKind::draft_head);
    }
  } catch (const LoadError& error) {
    logger().info("not downloading a draft head: {}", error.what());
  }

  // Likewise. One that another program has downloaded will do.
  void fetch_projector(const std::vector<std::string>& projectors) try {
    if (projectors.empty()) return;
    const auto cached = std::find_if(projectors.begin(), projectors.end(),
                                     [&](const std::string& file) { return is_present(folder_ / file); });
    const std::string& chosen = cached == projectors.end() ? projectors.front() : *cached;
    if (!cache_.has(listing_, chosen))
      fetch(chosen, check_remote_gguf(client_, listing_, cache_, chosen, FileKind::projector)[chosen]);
  } catch (const LoadError& error) {
    logger().info("not downloading an mmproj file: {}", error.what());
  }

  std::filesystem::path fetch_gguf(const std::string& first, FileKind kind) {
    const HubOptions& options = client_.options();
    const std::vector<std::string> shards = shard_names(first);
    FileStarts starts;
    if (!std::all_of(shards.begin(), shards.end(), [&](const auto& shard) { return cache_.has(listing_, shard); })) {
      const RemoteFile& file = listed_file(listing_, first, name_.repository);
      if (auto blob = find_ollama_blob(file.hash, file.size, options.ollama_stores); blob && shards.size() == 1) {
        logger().info("{}: using Ollama's copy of {}", name_.repository, first);
        return std::move(*blob);
      }
      // A companion that is only to be downloaded may be for another program.
      const bool is_model = !gguf_files({first}).empty() && kind_by_name(first) == FileKind::model;
      if (options.check_model && (kind != FileKind::any || is_model))
        starts = check_remote_gguf(client_, listing_, cache_, first, kind);
    }
    for (const std::string& shard : shards) fetch(shard, starts[shard]);
    cache_.set_revision(name_.revision, listing_);
    return folder_ / first;
  }

  const HubName& name_;
  FileKind kind_;
  RepositoryCache cache_;
  HubClient client_;
  Listing listing_;
  std::filesystem::path folder_;
};

// Those in `folder` and up to `depth` folders down. A folder that cannot be listed has none.
void add_companions(const std::filesystem::path& folder, int depth, const HubOptions& options,
                    LocatedModel& model) try {
  const FileNames files = list_files(folder, depth);
  if (options.finds_heads)
    for (const std::string& head : heads_for(files, model.path.filename())) model.heads.push_back(folder / head);
  if (options.finds_projectors) {
    for (const std::string& projector : projectors_for(files, model.path.lexically_relative(folder)))
      model.projectors.push_back(folder / projector);
  }
} catch (const LoadError& error) {
  logger().debug("found no files beside the model: {}", error.what());
}

std::filesystem::path find_or_fetch(std::string_view typed, const HubName& name, const HubOptions& options,
                                    FileKind kind) {
  const std::optional<std::filesystem::path> cached = find_cached(name, options, kind);
  const std::string owner = name.repository.substr(0, name.repository.find('/'));
  if (std::error_code absent; options.takes_paths && !cached && !name.names_hub && name.quant.empty() &&
                              std::filesystem::is_directory(owner, absent))
    throw NotServedError("{}: no such file in the folder {}; for the hub's model, write hf.co/{}", typed, owner, typed);
  if (options.offline) {
    if (!cached) throw NotServedError("{}: no such file or folder, not in the cache, and HF_HUB_OFFLINE is set", typed);
    return *cached;
  }
  try {
    return Fetch(name, options, kind, cached.has_value()).run();
  } catch (const LoadError& error) {
    if (!cached) throw;
    logger().warn("{}; using the cached copy", error.what());
    return *cached;
  }
}

LocatedModel locate_on_hub(std::string_view typed, const HubName& name, const HubOptions& options, FileKind kind) {
  LocatedModel model{find_or_fetch(typed, name, options, kind)};
  if (const auto folder = RepositoryCache(name.repository, options.cache).snapshot_of(name.revision))
    add_companions(*folder, kDeepestRepositoryFolder, options, model);
  return model;
}

// `repositories` is not empty. One that is cached comes first, so a short name keeps its meaning.
LocatedModel locate_short_name(std::string_view typed, std::vector<HubName> repositories, const HubOptions& options,
                               FileKind kind) {
  std::stable_partition(repositories.begin(), repositories.end(),
                        [&](const HubName& name) { return find_cached(name, options, kind).has_value(); });
  for (auto name = repositories.begin();; ++name) {
    try {
      LocatedModel model = locate_on_hub(typed, *name, options, kind);
      logger().info("using {} for {}", name->repository, typed);
      return model;
    } catch (const NotFoundError&) {
      // A model's original repository has no head apart from the whole model, and no adapter.
      if (name + 1 == repositories.end() || (kind != FileKind::model && kind != FileKind::any)) throw;
    }
  }
}

// Under the name as it was typed, or else as Ollama calls what it pulls from the hub.
std::optional<OllamaEntry> find_in_ollama(std::string_view typed, const std::optional<HubName>& name,
                                          const HubOptions& options, FileKind kind) {
  std::vector<std::string> spellings;
  const bool is_cached = name && find_cached(*name, options, kind);
  if (!is_cached || name->names_hub) spellings.emplace_back(typed);
  if (name && !is_cached && name->revision == kMainRevision && name->folder.empty()) {
    for (const char* host : {"hf.co", "huggingface.co"})
      spellings.push_back(
          fmt::format("{}/{}:{}", host, name->repository, name->quant.empty() ? "latest" : name->quant));
  }
  for (const std::string& spelling : spellings) {
    const std::optional<OllamaName> parsed = parse_ollama_name(spelling);
    if (auto entry = parsed ? find_ollama_entry(*parsed, options.ollama_stores) : std::nullopt) return entry;
  }
  return std::nullopt;
}

// Nothing if the entry has no layer of this kind.
std::optional<LocatedModel> take_from_ollama(const OllamaEntry& entry, FileKind kind) {
  OllamaModel model = entry.read();
  if (kind == FileKind::draft_head)
    return model.draft_head.empty() ? std::nullopt : std::optional(LocatedModel{model.draft_head});
  if (kind == FileKind::projector) return LocatedModel{model.projector.empty() ? model.weights : model.projector};
  if (kind == FileKind::adapter)
    return model.extras.adapters.size() != 1 ? std::nullopt : std::optional(LocatedModel{model.extras.adapters[0]});

  const std::string name = entry.name.shortest();
  logger().info("using Ollama's {} in {}{}{}", name, entry.store.string(),
                model.unused_settings.empty() ? "" : ", without its ", fmt::join(model.unused_settings, ", "));
  if (!model.unused_prompts.empty()) {
    logger().warn("{}: weir does not add the {} of its Modelfile to a chat; `ollama show --modelfile` prints that",
                  name, fmt::join(model.unused_prompts, " and "));
  }
  LocatedModel located{std::move(model.weights), std::move(model.extras)};
  if (!model.draft_head.empty()) located.heads.push_back(model.draft_head);
  if (!model.projector.empty()) located.projectors.push_back(model.projector);
  return located;
}

// A folder's own head or projector comes before the model beside it.
std::filesystem::path locate_on_disk(const std::filesystem::path& path, FileKind kind) {
  const bool is_part = kind == FileKind::draft_head || kind == FileKind::projector;
  if (std::error_code absent; !is_part || !std::filesystem::is_directory(path, absent)) return path;
  const FileNames files = list_files(path, 0);
  std::vector<std::string> parts = gguf_files(files);
  std::erase_if(parts, [&](const std::string& file) { return kind_by_name(file) != kind; });
  if (parts.empty() || holds_snapshot(files)) return path;
  if (parts.size() > 1) {
    throw LoadError("{}: holds several {}; name one of {}", path.string(),
                    kind == FileKind::projector ? "mmproj files" : "heads", fmt::join(parts, ", "));
  }
  return path / parts.front();
}

}  // namespace

LocatedModel locate_model(std::string_view name, const HubOptions& options, FileKind kind) {
  std::error_code failure;
  if (options.takes_paths && std::filesystem::exists(name, failure)) {
    LocatedModel model{locate_on_disk(name, kind)};
    const bool is_folder = std::filesystem::is_directory(name, failure);
    add_companions(is_folder ? name : std::filesystem::absolute(name).parent_path(), 0, options, model);
    if (!is_folder) model.projectors.clear();
    return model;
  }

  const std::optional<HubName> hub_name = parse_hub_name(name, options.endpoint);
  if (const std::optional<OllamaEntry> entry = find_in_ollama(name, hub_name, options, kind)) {
    if (std::optional<LocatedModel> located = take_from_ollama(*entry, kind)) return std::move(*located);
  }
  if (std::vector<HubName> repositories = repositories_for_short_name(name); !repositories.empty())
    return locate_short_name(name, std::move(repositories), options, kind);
  if (hub_name) return locate_on_hub(name, *hub_name, options, kind);

  if (!options.takes_paths)
    throw NotServedError("{}: not a model that weir knows; name a hub repository, as org/repo", name);
  if (name.find("://") != std::string_view::npos)
    throw LoadError("{}: not the address of a model on the hub, or of one in Ollama's store", name);
  if (name.find(':') != std::string_view::npos && parse_ollama_name(name))
    throw LoadError("{}: no such file or folder, and not in Ollama's store; name a hub repository, as org/repo", name);
  throw LoadError("{}: {}", name, failure ? failure.message() : "no such file or folder");
}

bool is_model_cached(std::string_view name, const HubOptions& options) {
  const std::optional<HubName> hub_name = parse_hub_name(name, options.endpoint);
  return hub_name && find_cached(*hub_name, options, FileKind::model);
}

}  // namespace weir

#include "formats/hub/repository_cache.h"

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <cerrno>
#include <fstream>

#include "base/log.h"
#include "base/os/files.h"
#include "base/os/process.h"

namespace weir {
namespace {

namespace fs = std::filesystem;

std::unique_ptr<FileLock> wait_for_lock(const fs::path& path) try {
  fs::create_directories(path.parent_path());
  auto lock = std::make_unique<FileLock>(path);
  if (lock->try_lock()) return lock;
  logger().info("waiting for another download, which holds {}", path.string());
  lock->lock();
  return lock;
} catch (const std::system_error& failure) {
  throw LoadError("{}: {}", path.string(), failure.code().message());
}

// Readers see a file whole or not at all, because it is made under this name and then renamed.
fs::path scratch_name(const fs::path& folder) { return folder / fmt::format(".{}.incomplete", thread_number()); }

}  // namespace

RepositoryCache::RepositoryCache(const std::string& repository, const fs::path& cache)
    : folder_(cache / (std::string(kRepositoryPrefix) + boost::replace_all_copy(repository, "/", "--"))) {}

std::optional<fs::path> RepositoryCache::blob_of(const fs::path& pointer) const {
  if (!fs::is_symlink(pointer)) return std::nullopt;
  const fs::path target = pointer.parent_path() / fs::read_symlink(pointer);
  fs::path found = blob(target.filename());
  std::error_code absent;
  if (!fs::equivalent(target.parent_path(), found.parent_path(), absent) || fs::is_directory(found))
    return std::nullopt;
  return found;
}

bool RepositoryCache::is_own(const fs::path& pointer) const {
  const std::optional<fs::path> found = blob_of(pointer);
  return found && fs::exists(receipt(found->stem()));
}

std::vector<std::string> RepositoryCache::revisions() const {
  if (!fs::is_directory(folder_ / "refs")) return {};
  const FileNames names = list_files(folder_ / "refs", kDeepestRepositoryFolder);
  std::vector<std::string> revisions(names.begin(), names.end());
  std::stable_partition(revisions.begin(), revisions.end(), [](const auto& name) { return name == kMainRevision; });
  return revisions;
}

std::optional<fs::path> RepositoryCache::snapshot_of(const std::string& revision) const {
  std::string commit = revision;
  if (!is_hash(commit, kSha1Digits)) std::ifstream(folder_ / "refs" / revision) >> commit;
  if (!is_hash(commit, kSha1Digits) || !fs::is_directory(snapshot(commit))) return std::nullopt;
  return snapshot(commit);
}

bool RepositoryCache::is_being_written(const std::string& hash) const { return FileLock::is_held(lock_file(hash)); }

bool RepositoryCache::has(const Listing& listing, const std::string& name) const {
  const auto entry = listing.files.find(name);
  return entry != listing.files.end() &&
         (has_size(snapshot(listing.commit) / name, entry->second.size) || has_blob(entry->second));
}

void RepositoryCache::fetch(HubClient& client, const Listing& listing, const std::string& name,
                            std::string_view start) const {
  const fs::path pointer = snapshot(listing.commit) / name;
  if (listing.files.contains(name) && has_size(pointer, listing.files.at(name).size)) return;
  const RemoteFile& file = listed_file(listing, name, client.repository());

  const auto lock = wait_for_lock(lock_file(file.hash));
  fs::create_directories(blob(file.hash).parent_path());
  if (!has_blob(file)) {
    link(unfinished() / name, blob_part(file.hash));
    download(client, file, start);
    fs::create_directories(receipt(file.hash).parent_path());
    if (!std::ofstream(receipt(file.hash)))
      throw LoadError("{}: {}", receipt(file.hash).string(), std::generic_category().message(errno));
  }
  link(pointer, blob(file.hash));
  fs::remove(unfinished() / name);
}

void RepositoryCache::set_revision(const std::string& revision, const Listing& listing) const {
  const fs::path reference = folder_ / "refs" / revision;
  if (fs::exists(reference) && snapshot_of(revision) == snapshot(listing.commit)) return;
  for (const auto& [name, file] : listing.files) {
    if (has_blob(file)) link(snapshot(listing.commit) / name, blob(file.hash));
  }
  const fs::path scratch = scratch_name(folder_);
  fs::remove(scratch);
  if (!(std::ofstream(scratch) << listing.commit << std::flush))
    throw LoadError("{}: {}", scratch.string(), std::generic_category().message(errno));
  fs::create_directories(reference.parent_path());
  fs::rename(scratch, reference);
}

fs::path RepositoryCache::lock_file(const std::string& hash) const {
  return folder_.parent_path() / ".locks" / folder_.filename() / (hash + ".lock");
}

void RepositoryCache::link(const fs::path& pointer, const fs::path& target) const {
  const fs::path scratch = scratch_name(folder_);
  fs::create_directories(pointer.parent_path());
  fs::remove(scratch);
  fs::create_symlink(target.lexically_relative(pointer.parent_path()), scratch);
  fs::rename(scratch, pointer);
}

}  // namespace weir

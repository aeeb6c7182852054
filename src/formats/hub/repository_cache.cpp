#include "formats/hub/repository_cache.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <boost/algorithm/string/replace.hpp>
#include <cerrno>
#include <fstream>
#include <utility>

#include "base/log.h"
#include "formats/hub/download.h"

namespace weir {
namespace {

namespace fs = std::filesystem;

// flock(2), as Python's filelock uses it.
class FileLock {
 public:
  explicit FileLock(const fs::path& path) {
    fs::create_directories(path.parent_path());
    descriptor_ = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0664);
    if (descriptor_ < 0) throw LoadError("{}: {}", path.string(), std::generic_category().message(errno));
    // Where the file system has no locks, the hash still guards the blob.
    if (flock(descriptor_, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) return;
    logger().info("waiting for another download, which holds {}", path.string());
    while (flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
    }
  }
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock() { close(descriptor_); }

 private:
  int descriptor_ = -1;
};

bool has_size(const fs::path& path, uint64_t size) {
  std::error_code absent;
  return fs::file_size(path, absent) == size && !absent;
}

// Readers see a file whole or not at all, because it is made under this name and then renamed.
fs::path scratch_name(const fs::path& folder) { return folder / fmt::format(".{}.incomplete", gettid()); }

}  // namespace

RepositoryCache::RepositoryCache(std::string repository, const HubOptions& options)
    : repository_(std::move(repository)),
      options_(options),
      folder_(options.cache / ("models--" + boost::replace_all_copy(repository_, "/", "--"))) {}

std::optional<fs::path> RepositoryCache::main_snapshot() const {
  std::string commit;
  std::ifstream(folder_ / "refs" / "main") >> commit;
  if (!is_hash(commit, kSha1Digits) || !fs::is_directory(snapshot(commit))) return std::nullopt;
  return snapshot(commit);
}

void RepositoryCache::fetch(const Listing& listing, const std::string& name) const {
  const auto entry = listing.files.find(name);
  if (entry == listing.files.end()) throw LoadError("{}: the repository lacks {}", repository_, name);
  const RemoteFile& file = entry->second;
  if (has_size(snapshot(listing.commit) / name, file.size)) return;
  if (file.hash.empty())
    throw NotServedError("{}: the repository is gated; accept its terms on the hub, and set HF_TOKEN", repository_);

  const FileLock lock(options_.cache / ".locks" / folder_.filename() / (file.hash + ".lock"));
  const fs::path blob = folder_ / "blobs" / file.hash;
  fs::create_directories(blob.parent_path());
  if (!has_size(blob, file.size)) download_blob(repository_, listing, name, blob, options_);
  link(listing, name);
}

void RepositoryCache::link(const Listing& listing, const std::string& name) const {
  const fs::path pointer = snapshot(listing.commit) / name;
  const fs::path blob = folder_ / "blobs" / listing.files.at(name).hash;
  const fs::path scratch = scratch_name(folder_);
  fs::create_directories(pointer.parent_path());
  fs::remove(scratch);
  fs::create_symlink(blob.lexically_relative(pointer.parent_path()), scratch);
  fs::rename(scratch, pointer);
}

void RepositoryCache::set_main(const Listing& listing) const {
  if (main_snapshot() == snapshot(listing.commit)) return;
  for (const auto& [name, file] : listing.files) {
    if (has_size(folder_ / "blobs" / file.hash, file.size)) link(listing, name);
  }
  const fs::path scratch = scratch_name(folder_);
  fs::remove(scratch);
  if (!(std::ofstream(scratch) << listing.commit << std::flush))
    throw LoadError("{}: {}", scratch.string(), std::generic_category().message(errno));
  fs::create_directories(folder_ / "refs");
  fs::rename(scratch, folder_ / "refs" / "main");
}

}  // namespace weir

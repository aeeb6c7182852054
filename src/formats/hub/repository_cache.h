// One repository's part of the cache that huggingface_hub keeps:
//
//   models--ORG--REPO/blobs/HASH              a whole, verified file
//   models--ORG--REPO/snapshots/COMMIT/NAME   a relative link to its blob
//   models--ORG--REPO/refs/REVISION           the commit in use for "main", or for another branch or tag
//   .locks/models--ORG--REPO/HASH.lock        held while a blob is written
//
// weir adds two things, to remove a download by name before it is whole, and to tell its own from other programs':
//
//   models--ORG--REPO/unfinished/NAME         a relative link to blobs/HASH.incomplete
//   models--ORG--REPO/weir-1/HASH             empty: weir downloaded this blob. 1 is the version of this format
//
// Calls may throw std::filesystem::filesystem_error.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "formats/hub/listing.h"
#include "formats/hub/names.h"

namespace weir {

inline constexpr std::string_view kRepositoryPrefix = "models--";
inline constexpr int kDeepestRepositoryFolder = 16;

class RepositoryCache {
 public:
  RepositoryCache(const std::string& repository, const std::filesystem::path& cache);

  const std::filesystem::path& folder() const { return folder_; }
  std::filesystem::path blob(const std::string& hash) const { return folder_ / "blobs" / hash; }
  std::filesystem::path blob_part(const std::string& hash) const { return blob(hash + ".incomplete"); }
  std::filesystem::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  std::filesystem::path unfinished() const { return folder_ / "unfinished"; }
  std::filesystem::path receipt(const std::string& hash) const { return folder_ / "weir-1" / hash; }

  // The blob that a file of a snapshot links to. Nothing unless it is one of this repository's.
  std::optional<std::filesystem::path> blob_of(const std::filesystem::path& pointer) const;
  // Whether weir downloaded what that file holds.
  bool is_own(const std::filesystem::path& pointer) const;

  // The names in refs/, "main" first.
  std::vector<std::string> revisions() const;
  std::optional<std::filesystem::path> snapshot_of(const std::string& revision) const;

  bool has_blob(const RemoteFile& file) const { return has_size(blob(file.hash), file.size); }
  bool is_being_written(const std::string& hash) const;
  // Whether fetch() would need no network.
  bool has(const Listing& listing, const std::string& name) const;

  // Makes `name` appear in the listing's snapshot. Writes nothing if it is there. For `start`, see download().
  void fetch(HubClient& client, const Listing& listing, const std::string& name, std::string_view start = {}) const;
  // Points the revision at the listing's snapshot, which gains every file whose blob is here: other quants stay usable.
  void set_revision(const std::string& revision, const Listing& listing) const;

 private:
  // Brings a file to its blob, by way of blob_part(), from which a later call resumes. `start` is its first bytes, if
  // they have been fetched. The blob appears only with the listed size and hash. The caller holds its lock.
  void download(HubClient& client, const RemoteFile& file, std::string_view start) const;
  std::filesystem::path lock_file(const std::string& hash) const;
  void link(const std::filesystem::path& pointer, const std::filesystem::path& target) const;

  std::filesystem::path folder_;
};

}  // namespace weir

// One repository's part of the cache that huggingface_hub keeps:
//
//   models--ORG--REPO/blobs/HASH              a whole, verified file
//   models--ORG--REPO/snapshots/COMMIT/NAME   a relative link to its blob
//   models--ORG--REPO/refs/main               the commit in use
//   .locks/models--ORG--REPO/HASH.lock        held while a blob is written
//
// Calls may throw std::filesystem::filesystem_error.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "formats/hub.h"
#include "formats/hub/listing.h"

namespace weir {

class RepositoryCache {
 public:
  RepositoryCache(std::string repository, const HubOptions& options);

  std::filesystem::path snapshot(const std::string& commit) const { return folder_ / "snapshots" / commit; }
  // The snapshot that refs/main names, if there is one.
  std::optional<std::filesystem::path> main_snapshot() const;

  // Makes `name` appear in the listing's snapshot. Writes nothing if it is there.
  void fetch(const Listing& listing, const std::string& name) const;
  // Points refs/main at the listing's snapshot, which gains every file whose blob is here: other quants stay usable.
  void set_main(const Listing& listing) const;

 private:
  void link(const Listing& listing, const std::string& name) const;

  std::string repository_;
  const HubOptions& options_;
  std::filesystem::path folder_;
};

}  // namespace weir

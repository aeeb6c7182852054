// What the hub says a repository holds. Every name and hash in a Listing is safe to use in a path.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "formats/hub.h"
#include "formats/hub/http.h"

namespace weir {

inline constexpr size_t kSha1Digits = 40;
inline constexpr size_t kSha256Digits = 64;

struct RemoteFile {
  uint64_t size = 0;
  // The SHA-256 of a large file, or git's SHA-1 of a small one. Empty where a gated repository hides it.
  std::string hash;
};

struct Listing {
  std::string commit;
  std::map<std::string, RemoteFile> files;
};

bool is_hash(std::string_view text, size_t digits);

// The main branch of "org/repo". Throws NotServedError.
Listing list_repository(const std::string& repository, const HubOptions& options);

// `path` starts with a slash.
HttpRequest hub_request(const std::string& path, const HubOptions& options);

// The error for a request that failed.
NotServedError not_served(const std::string& repository, const HttpOutcome& outcome, const HubOptions& options);

}  // namespace weir

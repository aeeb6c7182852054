#include "formats/hub/listing.h"

#include <nlohmann/json.hpp>

#include "base/utf8.h"
#include "formats/model_files.h"

namespace weir {
namespace {

constexpr size_t kLongestPage = 16 << 20;
constexpr int kMostPages = 200;
constexpr size_t kLongestListedName = 1024;

NotServedError garbled(const std::string& repository, std::string_view what) {
  return NotServedError("{}: the hub's listing {}", repository, what);
}

struct ListingPage {
  std::string body;
  std::string next_query;
};

// Link: <URL?QUERY>; rel="next". Only the query is taken: mirrors name the origin there, which must not get the token.
std::string next_query(std::string_view link) {
  const size_t relation = link.find("rel=\"next\"");
  if (relation == std::string_view::npos) return {};
  const size_t end = link.rfind('>', relation);
  const size_t begin = link.find('?', link.rfind('<', end));
  return begin < end ? std::string(link.substr(begin, end - begin)) : std::string();
}

ListingPage fetch_page(const std::string& repository, const std::string& path, const HubOptions& options) {
  ListingPage page;
  const HttpRequest request = hub_request(fmt::format("/api/models/{}/{}", repository, path), options);
  const HttpOutcome outcome = http_get(request, [&](long /*status*/, std::string_view piece) {
    page.body += piece;
    if (page.body.size() > kLongestPage) throw garbled(repository, "has a page of over 16 MiB");
  });
  if (!outcome.failure.empty()) throw not_served(repository, outcome, options);
  page.next_query = next_query(outcome.link);
  return page;
}

void add_listed_file(const nlohmann::json& entry, const std::string& repository, Listing& listing) {
  if (entry.at("type") != "file") return;
  const auto name = entry.at("path").get<std::string>();
  if (name.size() > kLongestListedName)
    throw garbled(repository, fmt::format("has a name of {} bytes; the limit is {}", name.size(), kLongestListedName));
  if (!stays_inside(name)) throw garbled(repository, fmt::format("names {}, outside the repository", quote(name)));
  const bool large = entry.contains("lfs") && !entry.at("lfs").is_null();
  const nlohmann::json& facts = large ? entry.at("lfs") : entry;
  if (!facts.at("size").is_number_unsigned()) throw garbled(repository, "has no valid size for " + name);
  RemoteFile file{.size = facts.at("size").get<uint64_t>(), .hash = facts.at("oid").get<std::string>()};
  if (file.hash.starts_with('*')) {
    file.hash.clear();
  } else if (!is_hash(file.hash, large ? kSha256Digits : kSha1Digits)) {
    throw garbled(repository, "has no valid hash for " + name);
  }
  listing.files[name] = file;
}

}  // namespace

bool is_hash(std::string_view text, size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

HttpRequest hub_request(const std::string& path, const HubOptions& options) {
  return {.url = options.endpoint + path, .token = options.token, .stall_seconds = options.stall_seconds};
}

NotServedError not_served(const std::string& repository, const HttpOutcome& outcome, const HubOptions& options) {
  if (outcome.status != 401 && outcome.status != 403 && outcome.status != 404)
    return NotServedError("{}: the hub cannot be reached ({})", repository, outcome.failure);
  return NotServedError("{}: no such file or folder, and the hub does not serve it ({}); check the name{}", repository,
                        outcome.failure,
                        options.token.empty() ? ", or set HF_TOKEN if it is gated" : ", and that HF_TOKEN has access");
}

Listing list_repository(const std::string& repository, const HubOptions& options) try {
  Listing listing;
  nlohmann::json::parse(fetch_page(repository, "revision/main", options).body).at("sha").get_to(listing.commit);
  if (!is_hash(listing.commit, kSha1Digits)) throw garbled(repository, "names no valid commit");

  std::string query = "?recursive=true&expand=false";
  for (int pages = 0; !query.empty(); ++pages) {
    if (pages == kMostPages) throw garbled(repository, fmt::format("has over {} pages", kMostPages));
    const ListingPage page = fetch_page(repository, fmt::format("tree/{}{}", listing.commit, query), options);
    for (const auto& entry : nlohmann::json::parse(page.body)) add_listed_file(entry, repository, listing);
    query = page.next_query;
  }
  return listing;
} catch (const nlohmann::json::exception&) {
  throw garbled(repository, "is not the JSON that its API describes");
}

}  // namespace weir

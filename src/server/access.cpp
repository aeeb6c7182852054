#include "server/access.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <boost/asio/ip/address.hpp>

#include "base/error.h"
#include "base/utf8.h"
#include "protocols/api_error.h"

namespace weir {
namespace {

bool is_listed(const std::vector<std::string>& list, std::string_view value) {
  return std::any_of(list.begin(), list.end(), [&](const std::string& one) { return one == "*" || one == value; });
}

std::string without_port(const std::string& host) {
  return host.substr(0, host.starts_with('[') ? host.find(']') + 1 : host.find(':'));
}

// Nobody on the internet can point such a name at this machine.
bool is_private_name(const std::string& name) {
  boost::system::error_code is_no_address;
  boost::asio::ip::make_address_v4(name, is_no_address);
  return name.starts_with('[') || !is_no_address || name.find('.') == std::string::npos ||
         name.ends_with(".localhost") || name.ends_with(".local") || name.ends_with(".internal");
}

bool is_loopback_name(const std::string& name) {
  boost::system::error_code is_no_address;
  const std::string bare = name.starts_with('[') ? name.substr(1, name.size() - 2) : name;
  return name == "localhost" || boost::asio::ip::make_address(bare, is_no_address).is_loopback();
}

bool is_forwarding_header(std::string_view name) {
  return name.find("forwarded") != std::string_view::npos || name == "via" || name.ends_with("-ip") ||
         name.starts_with("x-original-");
}

}  // namespace

Access::Access(const AccessOptions& options) : hides_page_(options.hides_page), hides_slots_(options.hides_slots) {
  for (const std::string& key : options.keys) {
    if (key.empty() ||
        std::any_of(key.begin(), key.end(), [](unsigned char byte) { return byte <= ' ' || byte > '~'; }))
      throw RequestError("an API key must be one or more visible ASCII characters, without spaces");
    keys_.push_back(digest_of_secret(key));
  }
  for (std::string_view origin : options.origins) {
    if (origin.ends_with('/')) origin.remove_suffix(1);
    const size_t scheme = origin.find("://");
    if (origin != "*" && (scheme == std::string::npos || origin.find_first_of("/*", scheme + 3) != std::string::npos))
      throw RequestError("{} must be * or like https://example.com:3000, not {}", option::kAllowedOrigin,
                         quote(origin));
    origins_.push_back(ascii_lower(origin));
  }
  for (const std::string& host : options.hosts) hosts_.push_back(without_port(ascii_lower(host)));
}

void Access::check_source(HttpExchange& exchange) const {
  const ClientRequest& request = exchange.request();
  const std::string host = ascii_lower(request.header("host"));
  // A page that reaches this machine under its own name still lacks the key.
  if (const std::string name = without_port(host); keys_.empty() && !is_private_name(name) && !is_listed(hosts_, name))
    throw ApiError(403, fmt::format("the host {} needs {} or {}", quote(name), option::kAllowedHost, option::kApiKey),
                   "host_not_allowed");

  const std::string origin = ascii_lower(request.header("origin"));
  if (origin.empty() || origin == "http://" + host || origin == "https://" + host) return;
  if (!is_listed(origins_, origin))
    throw ApiError(403, fmt::format("the origin {} needs {}", quote(origin), option::kAllowedOrigin),
                   "origin_not_allowed");
  exchange.add_header("Access-Control-Allow-Origin", request.header("origin"));
  exchange.add_header("Vary", "Origin");
  if (request.method != "OPTIONS") return;
  exchange.add_header("Access-Control-Allow-Methods", "GET, POST, DELETE");
  exchange.add_header("Access-Control-Allow-Headers", request.header("access-control-request-headers"));
  exchange.add_header("Access-Control-Max-Age", "600");
}

Digest Access::check_key(HttpExchange& exchange) const {
  if (keys_.empty()) return {};
  constexpr std::string_view kScheme = "bearer ";
  const std::string_view authorization = exchange.request().header("authorization");
  const bool has_bearer = ascii_lower(authorization.substr(0, kScheme.size())) == kScheme;
  const std::string_view bearer = has_bearer ? authorization.substr(kScheme.size()) : std::string_view();
  for (const std::string_view offered : {bearer, exchange.request().header("x-api-key")})
    if (const Digest digest = digest_of_secret(offered); is_key(digest)) return digest;
  exchange.add_header("WWW-Authenticate", "Bearer");
  throw ApiError(401, "the API key is missing or wrong; send it as `Authorization: Bearer KEY` or `X-Api-Key: KEY`",
                 "invalid_api_key");
}

// Behind a proxy, every caller is local.
void Access::check_owner(const ClientRequest& request, bool listens_on_loopback) const {
  const bool is_forwarded =
      std::ranges::any_of(request.headers, [](const auto& header) { return is_forwarding_header(header.first); });
  const bool is_local = listens_on_loopback && is_loopback_name(without_port(ascii_lower(request.header("host"))));
  if (!keys_.empty() || (is_local && !is_forwarded)) return;
  throw ApiError(403,
                 fmt::format("{} needs {}, unless the server listens on loopback and is called there without a proxy",
                             request.path, option::kApiKey),
                 "not_local");
}

// Digests have one length, so the time tells nothing of a key, not even its length.
bool Access::is_key(const Digest& offered) const {
  int matches = 0;
  for (const Digest& key : keys_) matches += CRYPTO_memcmp(&key, &offered, sizeof key) == 0 ? 1 : 0;
  return matches > 0;
}

}  // namespace weir

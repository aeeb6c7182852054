#include "serving/media/media_file.h"

#include <algorithm>
#include <memory>

#include "base/base64.h"
#include "base/cancellation.h"
#include "base/error.h"
#include "base/utf8.h"
#include "formats/hub/http.h"

namespace weir {
namespace {

constexpr int kMostMediaRedirects = 5;
constexpr int kLongestFetchSeconds = 30;

RequestError too_large() { return RequestError("the file is over the limit of {} bytes", kLargestMediaFile); }

// With or without line breaks and padding, in either alphabet.
std::string decode_file(std::string_view base64) {
  if (base64.size() / 3 * 2 > kLargestMediaFile) throw too_large();
  return decode_base64(base64);
}

std::string read_data_url(std::string_view url) {
  const size_t comma = url.find(',');
  if (comma == std::string_view::npos) throw RequestError("the data: URL has no comma before its data");
  const std::string_view data = url.substr(comma + 1);
  const bool is_base64 = ascii_lower(url.substr(0, comma)).ends_with(";base64");
  if (data.find('%') == std::string_view::npos) return is_base64 ? decode_file(data) : std::string(data);
  return is_base64 ? decode_file(unescape_url(data)) : unescape_url(data);
}

std::string fetch_media(std::string url, std::span<const std::string> domains) {
  for (int redirects = 0; redirects <= kMostMediaRedirects; ++redirects) {
    const std::string host = host_of_url(url);
    if (host.empty()) throw RequestError("the URL must start with data:, http:// or https://");
    if (std::none_of(domains.begin(), domains.end(), [&](const auto& domain) { return ascii_lower(domain) == host; })) {
      throw RequestError("the URL {} {}, which is not among {}; send the file as a data: URL",
                         redirects == 0 ? "names" : "redirects to", quote(host), option::kMediaDomains);
    }
    std::string bytes;
    const HttpOutcome outcome = http_get({.url = url, .most_seconds = kLongestFetchSeconds, .follows_redirects = false},
                                         [&](uint64_t /*offset*/, std::string_view piece) {
                                           throw_if_cancelled();
                                           if (bytes.append(piece).size() > kLargestMediaFile) throw too_large();
                                           return true;
                                         });
    if (outcome.failure.empty()) return bytes;
    if (outcome.location.empty()) throw RequestError("the URL cannot be fetched: {}", outcome.failure);
    url = outcome.location;
  }
  throw RequestError("the URL redirects more than {} times", kMostMediaRedirects);
}

}  // namespace

std::string read_media_bytes(const MediaFile& file, std::span<const std::string> domains) {
  if (file.source.empty()) throw RequestError("it has no data");
  if (file.encoding == MediaEncoding::bytes) return std::string(file.source);
  if (ascii_lower(file.source.substr(0, 5)) == "data:") return read_data_url(file.source);
  // llama.cpp's clients also give plain base64 for a URL.
  if (file.encoding == MediaEncoding::base64 || file.source.find_first_of(":.") == std::string_view::npos)
    return decode_file(file.source);
  return fetch_media(std::string(file.source), domains);
}

}  // namespace weir

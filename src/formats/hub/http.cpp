#include "formats/hub/http.h"

#include <curl/curl.h>

#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <charconv>
#include <cstdlib>
#include <exception>
#include <memory>

#include "base/error.h"
#include "base/utf8.h"

namespace weir {
namespace {

constexpr long kMostRedirects = 10;
constexpr long kConnectSeconds = 10;

struct Transfer {
  CURL* handle;
  const HttpReceiver* receive;
  uint64_t first_byte = 0;
  uint64_t received = 0;
  std::exception_ptr exception;  // none may cross libcurl's frames

  long status() const {
    long code = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  std::string header(const char* name) const {
    curl_header* found = nullptr;
    return curl_easy_header(handle, name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value : "";
  }
};

bool is_success(long status) { return status == 200 || status == 206; }

size_t receive_piece(char* bytes, size_t /*one*/, size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  try {
    if (!is_success(transfer.status())) return 0;
    const uint64_t offset = (transfer.status() == 206 ? transfer.first_byte : 0) + transfer.received;
    transfer.received += size;
    return (*transfer.receive)(offset, {bytes, size}) ? size : 0;
  } catch (...) {
    transfer.exception = std::current_exception();
    return 0;
  }
}

HttpFault fault_of(const Transfer& transfer, CURLcode code) {
  long proxy_status = 0;
  curl_easy_getinfo(transfer.handle, CURLINFO_HTTP_CONNECTCODE, &proxy_status);
  if (proxy_status >= 400) return HttpFault::unreachable;
  if (const long status = transfer.status(); status >= 400)
    return status == 408 || status == 429 || status >= 500 ? HttpFault::passing : HttpFault::lasting;
  switch (code) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_OPERATION_TIMEDOUT: return HttpFault::unreachable;
    case CURLE_PARTIAL_FILE:
    case CURLE_GOT_NOTHING:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM: return HttpFault::passing;
    default: return HttpFault::lasting;
  }
}

// From Retry-After, as seconds or as a date, or else from the hub's own `RateLimit: "api";r=0;t=SECONDS`.
int64_t retry_seconds_of(const Transfer& transfer) {
  curl_off_t seconds = 0;
  curl_easy_getinfo(transfer.handle, CURLINFO_RETRY_AFTER, &seconds);
  const std::string limit = transfer.header("RateLimit");
  if (const size_t at = limit.find(";t="); seconds <= 0 && transfer.status() == 429 && at != std::string::npos)
    std::from_chars(limit.data() + at + 3, limit.data() + limit.size(), seconds);
  return seconds;
}

// Of the URL that these make up, each relative to the one before. Empty if they make none.
std::string part_of_url(std::initializer_list<const char*> urls, CURLUPart part) {
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  for (const char* url : urls)
    if (curl_url_set(parsed.get(), CURLUPART_URL, url, 0) != CURLUE_OK) return {};
  char* text = nullptr;
  curl_url_get(parsed.get(), part, &text, 0);
  const std::unique_ptr<char, decltype(&curl_free)> owner(text, curl_free);
  return text != nullptr ? text : "";
}

std::string resolve_url(const std::string& base, const std::string& reference) {
  return reference.empty() ? "" : part_of_url({base.c_str(), reference.c_str()}, CURLUPART_URL);
}

}  // namespace

std::string host_of_url(const std::string& url) {
  const std::string scheme = part_of_url({url.c_str()}, CURLUPART_SCHEME);
  return scheme == "http" || scheme == "https" ? ascii_lower(part_of_url({url.c_str()}, CURLUPART_HOST)) : "";
}

HttpOutcome http_get(const HttpRequest& request, const HttpReceiver& receive) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> owner(curl_easy_init(), curl_easy_cleanup);
  CURL* handle = owner.get();
  if (handle == nullptr) throw Error("libcurl cannot start");
  Transfer transfer{.handle = handle, .receive = &receive, .first_byte = request.first_byte};
  std::array<char, CURL_ERROR_SIZE> message{};

  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "weir");
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle, CURLOPT_REDIR_PROTOCOLS_STR, request.url.starts_with("https:") ? "https" : "http,https");
  curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, request.follows_redirects ? 1L : 0L);
  if (!request.uses_proxy) curl_easy_setopt(handle, CURLOPT_PROXY, "");
  curl_easy_setopt(handle, CURLOPT_TIMEOUT, long{request.most_seconds});
  curl_easy_setopt(handle, CURLOPT_MAXREDIRS, kMostRedirects);
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, long{request.stall_seconds});
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, message.data());
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive_piece);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &transfer);
  // A libcurl that came in the tarball knows only Debian's path.
  if (const char* certificates = std::getenv("SSL_CERT_FILE")) curl_easy_setopt(handle, CURLOPT_CAINFO, certificates);
  if (request.first_byte > 0 || request.end_byte > 0) {
    const std::string last = request.end_byte > 0 ? std::to_string(request.end_byte - 1) : "";
    curl_easy_setopt(handle, CURLOPT_RANGE, fmt::format("{}-{}", request.first_byte, last).c_str());
  }
  if (!request.token.empty()) {
    // libcurl drops credentials when a redirect leaves the origin.
    curl_easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }

  const CURLcode code = curl_easy_perform(handle);
  if (transfer.exception) std::rethrow_exception(transfer.exception);
  HttpOutcome outcome{.status = transfer.status(),
                      .fault = fault_of(transfer, code),
                      .retry_seconds = retry_seconds_of(transfer),
                      .link = transfer.header("Link")};
  // libcurl knows the target only if it has read the redirect's body.
  if (outcome.status / 100 == 3) outcome.location = resolve_url(request.url, transfer.header("Location"));
  if (code != CURLE_OK && code != CURLE_WRITE_ERROR) {
    outcome.failure = message[0] != 0 ? message.data() : curl_easy_strerror(code);
  } else if (!is_success(outcome.status)) {
    outcome.failure = fmt::format("HTTP status {}", outcome.status);
  }
  return outcome;
}

std::string unescape_url(std::string_view text) {
  if (text.empty()) return {};
  int size = 0;
  const std::unique_ptr<char, decltype(&curl_free)> plain(
      curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size), curl_free);
  if (!plain) throw Error("libcurl cannot unescape {}", text);
  return {plain.get(), static_cast<size_t>(size)};
}

std::string escape_url(const std::string& text) {
  const std::unique_ptr<char, decltype(&curl_free)> escaped(curl_easy_escape(nullptr, text.c_str(), 0), curl_free);
  if (!escaped) throw Error("libcurl cannot escape {}", text);
  return escaped.get();
}

std::string escape_url_path(const std::string& path) { return boost::replace_all_copy(escape_url(path), "%2F", "/"); }

}  // namespace weir

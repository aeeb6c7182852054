#include "formats/hub/http.h"

#include <curl/curl.h>

#include <array>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <memory>

#include "base/error.h"

namespace weir {
namespace {

constexpr long kMostRedirects = 10;
constexpr long kConnectSeconds = 10;

struct Transfer {
  CURL* handle;
  const std::function<void(long, std::string_view)>* receive;
  std::exception_ptr exception;  // none may cross libcurl's frames

  long status() const {
    long code = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &code);
    return code;
  }
};

bool is_success(long status) { return status == 200 || status == 206; }

size_t receive_piece(char* bytes, size_t /*one*/, size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  try {
    if (!is_success(transfer.status())) return 0;
    (*transfer.receive)(transfer.status(), {bytes, size});
    return size;
  } catch (...) {
    transfer.exception = std::current_exception();
    return 0;
  }
}

}  // namespace

HttpOutcome http_get(const HttpRequest& request, const std::function<void(long, std::string_view)>& receive) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> owner(curl_easy_init(), curl_easy_cleanup);
  CURL* handle = owner.get();
  if (handle == nullptr) throw Error("libcurl cannot start");
  Transfer transfer{.handle = handle, .receive = &receive};
  std::array<char, CURL_ERROR_SIZE> message{};

  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "weir");
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle, CURLOPT_REDIR_PROTOCOLS_STR, request.url.starts_with("https:") ? "https" : "http,https");
  curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, 1L);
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
  if (request.first_byte > 0) curl_easy_setopt(handle, CURLOPT_RANGE, fmt::format("{}-", request.first_byte).c_str());
  if (!request.token.empty()) {
    // libcurl drops credentials when a redirect leaves the origin.
    curl_easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }

  const CURLcode code = curl_easy_perform(handle);
  if (transfer.exception) std::rethrow_exception(transfer.exception);
  HttpOutcome outcome{.status = transfer.status()};
  const bool stopped_by_status = code == CURLE_OK || code == CURLE_WRITE_ERROR;
  if (stopped_by_status && !is_success(outcome.status)) {
    outcome.failure = fmt::format("HTTP status {}", outcome.status);
  } else if (code != CURLE_OK) {
    outcome.failure = message[0] != 0 ? message.data() : curl_easy_strerror(code);
  }
  curl_header* link = nullptr;
  if (curl_easy_header(handle, "Link", 0, CURLH_HEADER, -1, &link) == CURLHE_OK) outcome.link = link->value;
  return outcome;
}

std::string escape_url_path(std::string_view path) {
  std::string escaped;
  for (const std::filesystem::path& part : std::filesystem::path(path)) {
    const std::unique_ptr<char, decltype(&curl_free)> text(curl_easy_escape(nullptr, part.c_str(), 0), curl_free);
    if (!text) throw Error("libcurl cannot escape {}", path);
    if (!escaped.empty()) escaped += '/';
    escaped += text.get();
  }
  return escaped;
}

}  // namespace weir

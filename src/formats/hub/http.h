#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace weir {

struct HttpRequest {
  std::string url;
  std::string token;  // sent to the URL's own scheme, host and port alone
  uint64_t first_byte = 0;
  uint64_t end_byte = 0;  // the first that is not wanted; 0 takes all
  int stall_seconds = 0;
  int most_seconds = 0;           // 0 is no limit
  bool follows_redirects = true;  // otherwise one is a failure, with a `location`
  bool uses_proxy = true;         // if the environment names one
};

enum class HttpFault {
  lasting,
  passing,      // the server is busy, or the connection broke
  unreachable,  // nothing answered
};

struct HttpOutcome {
  long status = 0;      // after redirects; 0 if nothing answered
  std::string failure;  // one line; empty if a successful reply arrived as far as it was wanted
  HttpFault fault = HttpFault::lasting;
  int64_t retry_seconds = 0;  // how long the server asks to be left alone
  std::string link;           // the Link header
  std::string location;       // the whole URL that it redirects to
};

// Gets a piece of a body, and its offset in the resource: a server may ignore a range. Returns whether to go on.
using HttpReceiver = std::function<bool(uint64_t offset, std::string_view piece)>;

// Passes a successful reply's body to `receive`. What that throws passes through.
HttpOutcome http_get(const HttpRequest& request, const HttpReceiver& receive);

// In lower case, as http_get() would read it. Empty unless it is an HTTP or HTTPS URL.
std::string host_of_url(const std::string& url);

// Percent-encodes. The second leaves slashes as they are.
std::string escape_url(const std::string& text);
std::string escape_url_path(const std::string& path);
std::string unescape_url(std::string_view text);

}  // namespace weir

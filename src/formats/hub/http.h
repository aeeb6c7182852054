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
  int stall_seconds = 0;
};

struct HttpOutcome {
  long status = 0;      // after redirects; 0 if nothing answered
  std::string failure;  // one line; empty if a successful reply arrived whole
  std::string link;     // the Link header
};

// Passes a successful reply's body to `receive` piece by piece, with its status. What `receive` throws passes through.
HttpOutcome http_get(const HttpRequest& request, const std::function<void(long, std::string_view)>& receive);

// Percent-encodes everything but slashes.
std::string escape_url_path(std::string_view path);

}  // namespace weir

// Who may use the server. A browser lets any page send requests to this machine, and a page whose own name comes to
// resolve to this machine may read the replies too. So the Origin and the Host are checked, besides any key.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "server/http.h"

namespace weir {

struct AccessOptions {
  std::vector<std::string> keys;     // any of them will do; with none, no key is asked for
  std::vector<std::string> origins;  // of other pages that may call, or "*"
  std::vector<std::string> hosts;    // public names of this machine, or "*"
};

class Access {
 public:
  // Throws RequestError for a key or an origin that no client could send.
  explicit Access(const AccessOptions& options);

  // Throws ApiError for a request from a foreign page. For an allowed one, it adds the headers that browsers ask for.
  void check_source(HttpExchange& exchange) const;
  // Throws ApiError.
  void check_key(HttpExchange& exchange) const;

 private:
  using KeyDigest = std::array<unsigned char, 32>;

  static KeyDigest digest_of(std::string_view key);
  bool is_key(std::string_view offered) const;

  std::vector<KeyDigest> keys_;
  std::vector<std::string> origins_;
  std::vector<std::string> hosts_;
};

}  // namespace weir

// Who may use the server. A browser lets any page send requests to this machine, and a page whose own name comes to
// resolve to this machine may read the replies too. So the Origin and the Host are checked, besides any key.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocols/fields/cache_salt.h"
#include "server/http.h"

namespace weir {

struct AccessOptions {
  std::vector<std::string> keys;     // any of them will do; with none, no key is asked for
  std::vector<std::string> origins;  // of other pages that may call, or "*"
  std::vector<std::string> hosts;    // public names of this machine, or "*"
  bool hides_page = false;
  bool hides_slots = false;
};

class Access {
 public:
  // Throws RequestError for a key or an origin that no client could send.
  explicit Access(const AccessOptions& options);

  // Throws ApiError for a request from a foreign page. For an allowed one, it adds the headers that browsers ask for.
  void check_source(HttpExchange& exchange) const;
  // Returns CacheScope::key, which is zero if no key is asked for. Throws ApiError.
  Digest check_key(HttpExchange& exchange) const;
  // For a route that downloads or deletes. Without keys it throws ApiError, unless the caller is surely on this
  // machine.
  void check_owner(const ClientRequest& request, bool listens_on_loopback) const;

  bool hides_page() const { return hides_page_; }
  bool hides_slots() const { return hides_slots_; }

 private:
  bool is_key(const Digest& offered) const;

  std::vector<Digest> keys_;
  std::vector<std::string> origins_;
  std::vector<std::string> hosts_;
  bool hides_page_;
  bool hides_slots_;
};

}  // namespace weir

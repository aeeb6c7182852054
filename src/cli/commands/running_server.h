#pragma once

#include <optional>

#include "cli/commands/commands.h"
#include "server/service.h"

namespace weir {

// It listens from construction, which returns once any default model is loaded, and serves from open() on.
class RunningServer {
 public:
  explicit RunningServer(const ServeOptions& options);

  void open() { service_.open(*catalog_, server_.is_on_loopback()); }
  Service& service() { return service_; }
  std::string url() const { return server_.url(); }
  // For people.
  const std::string& offer() const { return offer_; }

 private:
  // The server starts first, so that a port in use is reported before a long load. It stops first too, since its
  // handlers use the models.
  std::optional<Catalog> catalog_;
  const AccessOptions access_;
  Service service_;
  const HttpServer server_;
  std::string offer_;
};

// As in vLLM, VLLM_API_KEY is one key, commas and all, and other keys replace it.
AccessOptions with_vllm_key(AccessOptions access);

}  // namespace weir

#include <cstdlib>
#include <thread>

#include "base/log.h"
#include "base/os/signal_trap.h"
#include "cli/commands/commands.h"
#include "cli/commands/model_source.h"
#include "server/service.h"

namespace weir {
namespace {

// Returns early at another signal.
void let_replies_finish(const Service& service, SignalTrap& stop, std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  if (service.unanswered() > 0) logger().info("waiting for {} replies; another signal ends them", service.unanswered());
  while (service.unanswered() > 0 && !stop.take() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

// As in vLLM, the variable is one key, commas and all, and other keys replace it.
AccessOptions with_vllm_key(AccessOptions access) {
  const char* key = std::getenv("VLLM_API_KEY");
  if (access.keys.empty() && key != nullptr && *key != 0) access.keys.emplace_back(key);
  return access;
}

}  // namespace

int serve_command(const ServeOptions& options) {
  logger().set_pattern("%H:%M:%S.%e %L %v");
  if (options.verbose) logger().set_level(spdlog::level::debug);
  // The server starts first, so that a port in use is reported before a long load. It stops first too, since its
  // handlers use the model.
  Catalog catalog(options.model.threads);
  const AccessOptions access = with_vllm_key(options.access);
  Service service(access, options.ping_interval);
  const HttpServer server(options.http, service);
  if (!server.is_on_loopback() && access.keys.empty())
    logger().warn("anyone who can reach {} can use the model; --api-key asks for a key", server.url());
  ServedModel& model = open_model(catalog, options.model, options.sampling);
  if (!options.alias.empty()) model.name = options.alias;
  model.media_domains = options.media_domains;

  SignalTrap stop({Signal::interrupt, Signal::terminate});
  service.open(catalog);
  logger().info("serving {} at {}", model.name, server.url());
  const Signal signal = stop.wait();
  service.close();
  if (signal == Signal::terminate) let_replies_finish(service, stop, options.shutdown_patience);
  logger().info("stopping");
  return 0;
}

}  // namespace weir

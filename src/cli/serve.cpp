
#include "base/log.h"
#include "cli/commands.h"
#include "cli/loaded_model.h"
#include "cli/signal_trap.h"
#include "server/service.h"

namespace weir {

int serve_command(const ServeOptions& options) {
  logger().set_pattern("%H:%M:%S.%e %L %v");
  // The server starts first, so that a port in use is reported before a long load. It stops first too, since its
  // handlers use the model.
  std::optional<LoadedModel> loaded;
  Service service(options.ping_interval);
  const HttpServer server(options.http, service);
  const ServedModel& model = loaded.emplace(options.model, options.sampling, options.alias).served();

  SignalTrap stop({SIGINT, SIGTERM});
  service.open(model);
  logger().info("serving {} at {}", model.name, server.url());
  stop.wait();
  logger().info("stopping");
  return 0;
}

}  // namespace weir

#include <thread>

#include "base/log.h"
#include "base/os/signal_trap.h"
#include "cli/commands/running_server.h"

namespace weir {
namespace {

// Returns early at another signal.
void let_replies_finish(const Service& service, SignalTrap& stop, std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  if (service.unanswered() > 0) logger().info("waiting for {} replies; another signal ends them", service.unanswered());
  while (service.unanswered() > 0 && !stop.take() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
}

}  // namespace

int serve_command(const ServeOptions& options) {
  logger().set_pattern("%H:%M:%S.%e %L %v");
  if (options.verbose) logger().set_level(spdlog::level::debug);
  RunningServer server(options);
  SignalTrap stop({Signal::interrupt, Signal::terminate});
  server.open();
  logger().info("serving {} at {}", server.offer(), server.url());
  const Signal signal = stop.wait();
  server.service().close();
  if (signal == Signal::terminate) let_replies_finish(server.service(), stop, options.shutdown_patience);
  logger().info("stopping");
  return 0;
}

}  // namespace weir

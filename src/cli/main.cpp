#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <exception>

#include "cli/commands.h"
#include "cli/terminal.h"

int main(int count, char** arguments) {
  try {
    spdlog::set_default_logger(spdlog::stderr_logger_mt("weir"));
    spdlog::set_pattern("%v");
    return weir::dispatch_command({arguments + 1, arguments + count});
  } catch (const std::exception& failure) {
    weir::report_error(failure.what());
    return 1;
  }
}

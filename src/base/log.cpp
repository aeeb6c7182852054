#include "base/log.h"

#include <spdlog/sinks/dist_sink.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <string>
#include <utility>

#if FMT_VERSION / 10000 == 9
template void fmt::detail::vformat_to<char>(fmt::detail::buffer<char>&, fmt::string_view, fmt::format_args,
                                            fmt::detail::locale_ref);
#endif

namespace weir {
namespace {

// Names of models and files come from outside. They must neither forge a line nor steer a terminal.
class EscapingSinks : public spdlog::sinks::dist_sink_mt {
 protected:
  void sink_it_(const spdlog::details::log_msg& message) override {
    std::string line;
    for (const char byte : message.payload) {
      const auto code = static_cast<unsigned char>(byte);
      line += code < ' ' || code == 0x7f ? fmt::format("\\x{:02x}", code) : std::string(1, byte);
    }
    spdlog::details::log_msg escaped = message;
    escaped.payload = line;
    dist_sink::sink_it_(escaped);
  }
};

struct Log {
  Log() {
    sinks->add_sink(standard_error);
    logger.set_pattern("%v");
  }

  const spdlog::sink_ptr standard_error = std::make_shared<spdlog::sinks::stderr_sink_mt>();
  const std::shared_ptr<EscapingSinks> sinks = std::make_shared<EscapingSinks>();
  spdlog::logger logger{"weir", sinks};
};

// Never destroyed, since a host may leave a model's threads running as it exits.
Log& the_log() {
  static Log* const log = new Log;
  return *log;
}

}  // namespace

spdlog::logger& logger() { return the_log().logger; }

void set_log_sink(spdlog::sink_ptr sink) {
  if (!sink) sink = the_log().standard_error;
  the_log().sinks->set_sinks({std::move(sink)});
}

}  // namespace weir

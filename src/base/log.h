// weir's log. It is not spdlog's default one, which belongs to a program that embeds weir.
#pragma once

#include <spdlog/logger.h>

namespace weir {

spdlog::logger& logger();

// From any thread. Null stands for standard error, where the log goes at first.
void set_log_sink(spdlog::sink_ptr sink);

}  // namespace weir

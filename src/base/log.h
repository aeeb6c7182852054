// weir's log. It is not spdlog's default one, which belongs to a program that embeds weir.
#pragma once

#include <spdlog/logger.h>

// fmt 9 would compile its whole formatter in every file that logs, for seconds each. Later releases do this themselves.
#if FMT_VERSION / 10000 == 9
extern template void fmt::detail::vformat_to<char>(fmt::detail::buffer<char>&, fmt::string_view, fmt::format_args,
                                                   fmt::detail::locale_ref);
#endif

namespace weir {

// Each message is one line: control characters are written as \x0a and the like.
spdlog::logger& logger();

// From any thread. Null stands for standard error, where the log goes at first.
void set_log_sink(spdlog::sink_ptr sink);

}  // namespace weir

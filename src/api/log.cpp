#include "base/log.h"

#include <spdlog/sinks/base_sink.h>
#include <weir/weir.h>

#include <cstdio>
#include <mutex>

namespace weir::api {
namespace {

using ReceiveLine = void (*)(void*, int, const char*);

class CallerSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  CallerSink(ReceiveLine receive, void* context) : receive_(receive), context_(context) {}

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    const std::string line(message.payload.data(), message.payload.size());
    const bool is_warning = message.level >= spdlog::level::warn;
    if (receive_ != nullptr) return receive_(context_, is_warning ? 1 : 0, line.c_str());
    if (is_warning) std::fprintf(stderr, "weir: %s\n", line.c_str());
  }
  void flush_() override {}

  ReceiveLine receive_;
  void* context_;
};

[[gnu::constructor]] void log_only_warnings() { weir_set_log(nullptr, nullptr); }

}  // namespace
}  // namespace weir::api

void weir_set_log(void (*receive)(void* context, int is_warning, const char* line), void* context) {
  weir::set_log_sink(std::make_shared<weir::api::CallerSink>(receive, context));
}

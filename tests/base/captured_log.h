#pragma once

#include <spdlog/sinks/ringbuffer_sink.h>

#include <string>

#include "base/log.h"

namespace weir {

// Takes the log for as long as it lives.
class CapturedLog {
 public:
  CapturedLog() { set_log_sink(lines_); }
  CapturedLog(const CapturedLog&) = delete;
  CapturedLog& operator=(const CapturedLog&) = delete;
  ~CapturedLog() { set_log_sink(nullptr); }

  // The last 99 lines.
  std::string str() const {
    std::string all;
    for (const std::string& line : lines_->last_formatted()) all += line;
    return all;
  }

 private:
  std::shared_ptr<spdlog::sinks::ringbuffer_sink_mt> lines_ = std::make_shared<spdlog::sinks::ringbuffer_sink_mt>(99);
};

}  // namespace weir

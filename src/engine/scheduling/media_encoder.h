// Encodes the media that jobs wait for, a little at a time and by turns, so that a large picture holds up neither the
// streams nor a small one.
#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <span>

#include "models/towers/towers.h"
#include "state/prompt.h"

namespace weir {

struct EncoderOptions {
  const Towers* towers = nullptr;
  Backend* backend = nullptr;  // the towers'
};

class MediaEncoder {
 public:
  // `width` is the model's. `check_weights` is as in SchedulerOptions.
  MediaEncoder(EncoderOptions options, int width, std::function<void()> check_weights)
      : options_(options), width_(width), check_weights_(std::move(check_weights)) {}

  // Takes up these, and drops its work on all others.
  void want(std::span<const MediaSpan* const> spans);
  // Whose turn it is, or null.
  const MediaContent* next() const { return tasks_.empty() ? nullptr : tasks_.front().content.get(); }
  // Works on that for about this long, or until it is encoded. If it throws, the work is lost.
  void work(std::chrono::duration<double> time);

 private:
  struct Task {
    std::shared_ptr<MediaContent> content;
    int rows = 0;
    std::vector<float> values;
    EncodingSteps steps;  // empty until its first turn
    std::chrono::duration<double> spent{};
  };

  void finish(Task& task) const;

  EncoderOptions options_;
  int width_;
  std::function<void()> check_weights_;
  std::list<Task> tasks_;
  bool holds_memory_ = false;
};

}  // namespace weir

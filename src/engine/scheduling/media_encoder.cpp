#include "engine/scheduling/media_encoder.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/log.h"

namespace weir {

void MediaEncoder::want(std::span<const MediaSpan* const> spans) {
  std::erase_if(tasks_, [&](const Task& task) {
    return std::none_of(spans.begin(), spans.end(),
                        [&](const MediaSpan* span) { return span->content == task.content; });
  });
  for (const MediaSpan* span : spans) {
    if (std::none_of(tasks_.begin(), tasks_.end(), [&](const Task& task) { return task.content == span->content; }))
      tasks_.push_back({span->content, span->count});
  }
  if (tasks_.empty() && std::exchange(holds_memory_, false)) options_.backend->release_idle();
}

void MediaEncoder::work(std::chrono::duration<double> time) {
  using Clock = std::chrono::steady_clock;
  std::list<Task> taken;
  taken.splice(taken.end(), tasks_, tasks_.begin());
  Task& task = taken.front();
  if (task.steps.empty()) {
    const MediaKind kind = task.content->input.kind();
    const Tower* const tower = options_.towers != nullptr ? options_.towers->of(kind) : nullptr;
    if (tower == nullptr) throw RequestError("this model takes no {}", name_of(kind));
    task.values.reserve(static_cast<size_t>(task.rows) * width_);
    task.steps = tower->encode(task.content->input, task.values);
  }
  holds_memory_ = true;
  const Clock::time_point start = Clock::now();
  for (bool has_time = true; has_time && !task.steps.empty(); has_time = Clock::now() - start < time) {
    task.steps.front()();
    task.steps.pop_front();
    options_.backend->wait({});
  }
  task.spent += Clock::now() - start;
  if (task.steps.empty()) return finish(task);
  tasks_.splice(tasks_.end(), taken);
}

void MediaEncoder::finish(Task& task) const {
  check_weights_();
  const std::string_view kind = name_of(task.content->input.kind());
  if (std::ssize(task.values) != int64_t{task.rows} * width_)
    throw Error("the {} tower produced {} values for {} rows", kind, task.values.size(), task.rows);
  if (!std::all_of(task.values.begin(), task.values.end(), [](float value) { return std::isfinite(value); }))
    throw Error("the {} tower produced values that are not finite", kind);
  logger().debug("encoded {} tokens of {} in {:.2f} s", task.rows, kind, task.spent.count());
  *task.content = {.values = std::move(task.values)};
}

}  // namespace weir

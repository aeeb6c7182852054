// What Ollama's routes need of each other.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "protocols/routes.h"
#include "serving/task.h"

namespace weir {

// `keep_alive`: seconds, or a duration such as "1h30m".
std::optional<Stay> read_keep_alive(const Field& body);
// RFC 3339, in UTC.
std::string format_instant(std::chrono::system_clock::time_point instant);
inline int64_t nanoseconds_of(double seconds) { return static_cast<int64_t>(seconds * 1e9); }

// The model that a request names, and how long it has waited.
struct OllamaLease {
  explicit OllamaLease(const CatalogCall& call);

  // `total_duration` and `load_duration`.
  Json durations() const;

  std::chrono::steady_clock::time_point started = std::chrono::steady_clock::now();
  Lease model;
  std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - started;
};

// Both throw as chat_task() does.
Task read_ollama_chat(const Call& call);
Task read_ollama_generation(const Call& call);

}  // namespace weir

#include <fmt/chrono.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "protocols/ollama/ollama.h"

namespace weir {
namespace {

// As Go writes durations. A bare number is seconds here too.
std::optional<double> parse_seconds(std::string_view text) {
  constexpr std::pair<std::string_view, double> kUnits[]{{"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3},
                                                         {"s", 1},     {"m", 60},    {"h", 3600},  {"", 1}};
  const double sign = text.starts_with('-') ? -1 : 1;
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  double seconds = 0;
  do {
    double count = 0;
    const auto [end, failure] =
        std::from_chars(text.data(), text.data() + text.size(), count, std::chars_format::fixed);
    if (failure != std::errc() || !std::isfinite(count) || count < 0) return std::nullopt;
    text.remove_prefix(end - text.data());
    const auto& [unit, size] =
        *std::ranges::find_if(kUnits, [&](const auto& known) { return text.starts_with(known.first); });
    if (unit.empty() && !text.empty()) return std::nullopt;
    text.remove_prefix(unit.size());
    seconds += count * size;
  } while (!text.empty());
  return sign * seconds;
}

}  // namespace

std::optional<Stay> read_keep_alive(const Field& body) {
  constexpr double kLongestSeconds = 1e9;
  const Field field = body["keep_alive"];
  if (!field || field.is("")) return std::nullopt;
  const double seconds = field.json().is_number() ? field.json().get<double>()
                         : field.is_string()      ? parse_seconds(field.string()).value_or(NAN)
                                                  : NAN;
  if (std::isnan(seconds)) field.refuse(R"(a number of seconds, or a duration such as "5m")");
  return seconds < 0 || seconds > kLongestSeconds ? kForEver : Stay(std::llround(seconds * 1000));
}

std::string format_instant(std::chrono::system_clock::time_point instant) {
  using namespace std::chrono;
  const auto whole = floor<seconds>(instant);
  return fmt::format("{:%FT%T}.{:06}Z", fmt::gmtime(system_clock::to_time_t(whole)),
                     duration_cast<microseconds>(instant - whole).count());
}

OllamaLease::OllamaLease(const CatalogCall& call) : model(call.acquire(read_keep_alive(call.body))) {}

Json OllamaLease::durations() const {
  const std::chrono::nanoseconds total = std::chrono::steady_clock::now() - started;
  return {{"total_duration", total.count()}, {"load_duration", waited.count()}};
}

}  // namespace weir

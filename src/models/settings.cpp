#include "models/settings.h"

#include <cmath>

#include "base/error.h"
#include "compute/cache.h"

namespace weir {

int Settings::integer(std::string_view key, Range range) const {
  return within(key, metadata_.get<int64_t>(full(key)), range);
}

int Settings::head_size(std::string_view key, int size) const {
  if (size > kLargestHead || size % kHeadMultiple != 0) {
    refuse(key, fmt::format("makes heads of {} values, and they must be a multiple of {} up to {}", size, kHeadMultiple,
                            kLargestHead));
  }
  return size;
}

float Settings::positive(std::string_view key) const {
  const auto value = metadata_.get<float>(full(key));
  if (!std::isnormal(value) || value < 0) refuse(key, fmt::format("is {}, and must be positive", value));
  return value;
}

std::vector<int> Settings::integers(std::string_view key, int layers, Range range) const {
  std::vector<int> values;
  for (const int64_t value : metadata_.per_layer<int64_t>(full(key), layers))
    values.push_back(within(key, value, range));
  return values;
}

std::vector<bool> Settings::flags(std::string_view key, int layers) const {
  return metadata_.per_layer<bool>(full(key), layers);
}

void Settings::expect(std::string_view key, int value) const {
  const auto found = metadata_.get<int64_t>(full(key), value);
  if (found != value) refuse(key, fmt::format("is {}, and only {} is supported here", found, value));
}

void Settings::expect_of_model(std::string_view key, int value) const {
  const auto found = metadata_.get<int64_t>(full(key));
  if (found != value) refuse(key, fmt::format("is {}, but the model needs a draft head with {}", found, value));
}

void Settings::expect_divisor(std::string_view key, int value, int whole) const {
  if (whole % value != 0) refuse(key, fmt::format("is {}, which does not divide {}", value, whole));
}

void Settings::refuse(std::string_view key, std::string_view problem) const {
  throw LoadError("{}: {} {}", metadata_.source(), full(key), problem);
}

int Settings::within(std::string_view key, int64_t value, Range range) const {
  if (value < range.least || value > range.most)
    refuse(key, fmt::format("is {}, and must be from {} to {}", value, range.least, range.most));
  return static_cast<int>(value);
}

}  // namespace weir

// A model's configuration, checked as it is read. Keys are given without their architecture, as in "block_count".
// The limits lie far above any real model, and low enough that a count times a width fits in an int.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/checkpoint.h"

namespace weir {

inline constexpr int kMostLayers = 1 << 10;
inline constexpr int kMostHeads = 1 << 10;
inline constexpr int kMostExperts = 1 << 12;
inline constexpr int kLargestWidth = 1 << 18;
inline constexpr int kLongestContext = 1 << 30;

struct Range {
  int least = 1;
  int most = kLargestWidth;
};

class Settings {
 public:
  explicit Settings(const Checkpoint& checkpoint)
      : metadata_(checkpoint.metadata), prefix_(checkpoint.architecture() + ".") {}

  bool has(std::string_view key) const { return metadata_.contains(full(key)); }

  int integer(std::string_view key, Range range = {}) const;
  // For what a model may lack: 0 if the key is absent.
  int count(std::string_view key, int most) const { return has(key) ? integer(key, {0, most}) : 0; }
  int head_size(std::string_view key) const { return head_size(key, integer(key)); }
  // For a size that was derived from `key`.
  int head_size(std::string_view key, int size) const;
  int integer_or(std::string_view key, int fallback, Range range = {}) const {
    return has(key) ? integer(key, range) : fallback;
  }
  float positive(std::string_view key) const;
  float positive(std::string_view key, float fallback) const { return has(key) ? positive(key) : fallback; }
  std::string text(std::string_view key) const { return metadata_.get<std::string>(full(key)); }
  float number(std::string_view key, float fallback) const { return metadata_.get<float>(full(key), fallback); }

  // From a scalar, or from an array with an element for each layer.
  std::vector<int> integers(std::string_view key, int layers, Range range = {}) const;
  // Of any length, and in 64 bits.
  std::vector<int64_t> list(std::string_view key) const { return metadata_.list<int64_t>(full(key)); }
  std::vector<bool> flags(std::string_view key, int layers) const;

  // For a key that only repeats what follows from others. It may be absent.
  void expect(std::string_view key, int value) const;
  // For a draft head's key that must agree with its model.
  void expect_of_model(std::string_view key, int value) const;
  // `value` came from `key`.
  void expect_divisor(std::string_view key, int value, int whole) const;
  // Throws LoadError("FILE: KEY PROBLEM").
  [[noreturn]] void refuse(std::string_view key, std::string_view problem) const;

 private:
  std::string full(std::string_view key) const { return prefix_ + std::string(key); }
  int within(std::string_view key, int64_t value, Range range) const;

  const Metadata& metadata_;
  std::string prefix_;
};

}  // namespace weir

// Qwen4's table of hashed n-grams. It takes tens of gigabytes, and a token needs a few rows from anywhere in it, so it
// stays in its file and only those rows are read.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "models/binder.h"

namespace weir {

class NgramTable {
 public:
  explicit NgramTable(Binder& binder);

  int longest() const { return static_cast<int>(multipliers_.size()); }
  // Of a token's rows together.
  int columns() const { return static_cast<int>(primes_.size()) * stored_.columns; }

  // `tokens` has longest() ids: a token's, and then those before it. One before the sequence's start is negative.
  void append_rows(std::span<const int32_t> tokens, std::vector<int64_t>& rows) const;
  // Starts to read them all.
  void announce(std::span<const int64_t> rows) const;
  // Throws Error if the file cannot be read.
  std::vector<float> read(ThreadPool& threads, std::span<const int64_t> rows) const;

 private:
  std::span<const std::byte> bytes_of(int64_t row) const;

  WeightData stored_;  // in one part, or in the shards of a snapshot
  int32_t end_token_;
  std::vector<int64_t> multipliers_;
  std::vector<int64_t> primes_;  // these two for each head
  std::vector<int64_t> offsets_;
};

}  // namespace weir

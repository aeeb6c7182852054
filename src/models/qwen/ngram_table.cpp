#include "models/qwen/ngram_table.h"

#include <fmt/core.h>

#include <exception>

#include "base/os/mapped_file.h"

namespace weir {

NgramTable::NgramTable(Binder& binder)
    : stored_(binder.stored_table(kLayerEmbeddings, binder.settings().integer("embedding_length_per_layer_input"))),
      end_token_(binder.settings().integer("ple.eos_token_id", {0, binder.vocabulary() - 1})) {
  const Settings& settings = binder.settings();
  const auto read_list = [&](const char* key, int count) {
    std::vector<int64_t> values = settings.list(key);
    if (std::ssize(values) != count)
      settings.refuse(key, fmt::format("has {} values, expected {}", values.size(), count));
    return values;
  };
  const int longest = settings.integer("ple.ngram_size", {2, 8});
  const int heads = (longest - 1) * settings.integer("ple.heads_per_ngram", {1, kMostHeads});
  multipliers_ = read_list("ple.layer_multipliers", longest);
  primes_ = read_list("ple.head_vocab_sizes", heads);
  offsets_ = read_list("ple.head_offsets", heads);
  const int64_t rows = stored_.rows * std::ssize(stored_.matrices);
  for (int head = 0; head < heads; ++head) {
    if (primes_[head] < 1 || offsets_[head] < 0 || offsets_[head] > rows - primes_[head])
      binder.refuse(kLayerEmbeddings, fmt::format("has {} rows, which do not hold those of head {}", rows, head));
  }
}

void NgramTable::append_rows(std::span<const int32_t> tokens, std::vector<int64_t>& rows) const {
  const size_t heads_per_length = primes_.size() / (tokens.size() - 1);
  uint64_t hash = static_cast<uint64_t>(tokens[0]) * multipliers_[0];
  bool has_ended = false;  // nothing before the end of a text counts
  for (size_t back = 1; back < tokens.size(); ++back) {
    has_ended = has_ended || tokens[back] < 0 || tokens[back] == end_token_;
    hash ^= static_cast<uint64_t>(has_ended ? end_token_ : tokens[back]) * multipliers_[back];
    for (size_t head = (back - 1) * heads_per_length; head < back * heads_per_length; ++head)
      rows.push_back(static_cast<int64_t>(hash % primes_[head]) + offsets_[head]);
  }
}

std::span<const std::byte> NgramTable::bytes_of(int64_t row) const {
  const size_t size = row_bytes(stored_.type, stored_.columns);
  return {stored_.matrices[row / stored_.rows] + size * (row % stored_.rows), size};
}

void NgramTable::announce(std::span<const int64_t> rows) const {
  for (const int64_t row : rows)
    if (const MappedFile* file = MappedFile::holding(bytes_of(row).data())) file->announce(bytes_of(row));
}

std::vector<float> NgramTable::read(ThreadPool& threads, std::span<const int64_t> rows) const {
  const size_t columns = stored_.columns;
  std::vector<float> values(rows.size() * columns);
  std::vector<std::vector<std::byte>> buffers(threads.size(), std::vector<std::byte>(bytes_of(0).size()));
  std::vector<std::exception_ptr> failures(threads.size());
  threads.run(static_cast<int>(rows.size()), [&](int index, int thread) {
    std::span<const std::byte> bytes = bytes_of(rows[index]);
    // A page fault would read ahead, and make the table resident.
    if (const MappedFile* file = MappedFile::holding(bytes.data())) {
      try {
        file->copy(bytes.data(), buffers[thread]);
      } catch (...) {
        failures[thread] = std::current_exception();
      }
      bytes = buffers[thread];
    }
    const std::span own = std::span(values).subspan(index * columns, columns);
    dequantise(stored_.type, bytes.data(), own);
    for (float& value : own) value *= stored_.scale(0);
  });
  for (const std::exception_ptr& failure : failures)
    if (failure) std::rethrow_exception(failure);
  return values;
}

}  // namespace weir

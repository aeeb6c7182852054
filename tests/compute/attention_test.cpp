#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "compute/cpu/memory.h"
#include "compute/half.h"
#include "compute/operation_suite.h"

namespace weir {
namespace {

struct AttentionCase {
  CacheLayout layout;
  int query_heads;
  int length;
  int window;
  int rows;  // the last positions, which are attended from

  int columns() const { return layout.heads * layout.head_size; }
  int query_columns() const { return query_heads * layout.head_size; }
  int first_seen(int position) const { return window > 0 ? std::max(0, position + 1 - window) : 0; }

  Values keys = random_values(static_cast<size_t>(length) * columns(), 22);
  Values values = random_values(keys.size(), 23);
  Values queries = random_values(static_cast<size_t>(rows) * query_columns(), 24);
  float scale = 2 / std::sqrt(static_cast<float>(layout.head_size));

  // Attends in calls of `chunk` rows. Every slot that is not stored holds a NaN, and pages before the window are gone.
  Tensor attend(Backend& ops, int chunk) const {
    constexpr size_t kOffset = 128;
    std::vector<std::shared_ptr<Buffer>> owned;
    std::vector<Buffer*> pages;
    std::vector<RowPlace> places;
    for (int position = 0; position < length; ++position) {
      places.push_back({1, position});
      if (position % kPageTokens != 0) continue;
      pages.push_back(owned.emplace_back(ops.allocate(kOffset + layout.page_bytes())).get());
      std::memset(cpu::contents<std::byte>(*pages.back()), 0xFF, pages.back()->bytes());
    }
    const int first = first_seen(length - rows);
    const PageTable tables[]{{}, {first / kPageTokens, std::span(pages).subspan(first / kPageTokens)}};
    const CacheView cache{layout, kOffset, tables};
    ops.store(ops.write(keys, columns()).slice_rows(first, length - first),
              ops.write(values, columns()).slice_rows(first, length - first), cache, std::span(places).subspan(first));
    Tensor output = ops.write(Values(queries.size()), query_columns());
    for (int row = 0; row < rows; row += chunk) {
      const int count = std::min(chunk, rows - row);
      ops.add(output.slice_rows(row, count),
              ops.attention(ops.write(queries, query_columns()).slice_rows(row, count), cache,
                            std::span(places).subspan(length - rows + row, count), {scale, window}));
    }
    return output;
  }

  std::vector<double> attend_exactly() const {
    const auto stored = [](float value) { return half_to_float(float_to_half(value)); };
    const size_t size = layout.head_size;
    std::vector<double> output(queries.size());
    for (int index = 0; index < rows * query_heads; ++index) {
      const int position = length - rows + index / query_heads;
      const size_t column = index % query_heads / (query_heads / layout.heads) * size;
      double total = 0;
      for (size_t seen = first_seen(position); seen <= static_cast<size_t>(position); ++seen) {
        double score = 0;
        for (size_t i = 0; i < size; ++i)
          score += queries[index * size + i] * stored(keys[seen * columns() + column + i]);
        const double weight = std::exp(score * scale);
        total += weight;
        for (size_t i = 0; i < size; ++i)
          output[index * size + i] += weight * stored(values[seen * columns() + column + i]);
      }
      for (size_t i = 0; i < size; ++i) output[index * size + i] /= total;
    }
    return output;
  }
};

TEST_P(OperationTest, AttentionMatchesItsFormulaAroundPagesSegmentsAndWindows) {
  for (const AttentionCase& test :
       {AttentionCase{{2, 32}, 2, 1, 0, 1}, AttentionCase{{3, 64}, 9, 34, 0, 4}, AttentionCase{{1, 128}, 2, 259, 0, 5},
        AttentionCase{{2, 256}, 4, 163, 33, 5}, AttentionCase{{1, 512}, 8, 130, 0, 3},
        AttentionCase{{1, 32}, 1, 140, 1, 20}, AttentionCase{{2, 32}, 16, 150, 20, 40}}) {
    SCOPED_TRACE(fmt::format("heads of {}, length {}, window {}", test.layout.head_size, test.length, test.window));
    const Values together = run([&](Backend& ops) { return test.attend(ops, test.rows); });
    expect_close(together, test.attend_exactly(), 2e-5);
    EXPECT_EQ(read_all(*ops_, test.attend(*ops_, 1)), together);
  }
}

TEST_P(OperationTest, AttentionOverMoreSegmentsThanOneWave) {
  const AttentionCase test{{1, 32}, 1, 17000, 0, 1};
  expect_close(run([&](Backend& ops) { return test.attend(ops, 1); }), test.attend_exactly(), 2e-5);
}

TEST_P(OperationTest, ValuesBeyondHalfPrecisionAreStoredSaturated) {
  AttentionCase test{{1, 32}, 1, 2, 1, 2};
  test.values[32] = 70000;
  const Values found = run([&](Backend& ops) { return test.attend(ops, 2); });
  EXPECT_NEAR(found[0], test.values[0], 1e-2);
  EXPECT_EQ(found[32], kLargestHalf);
}

TEST_P(OperationTest, AttentionRefusesPositionsWithoutPages) {
  const CacheLayout layout{1, 32};
  const auto page = ops_->allocate(layout.page_bytes());
  Buffer* const pages[]{page.get()};
  const PageTable tables[]{{1, pages}};
  const Tensor x = ops_->write(Values(32), 32);
  for (const RowPlace place : {RowPlace{0, 31}, RowPlace{0, 64}, RowPlace{1, 32}, RowPlace{0, -1}}) {
    EXPECT_THROW(ops_->store(x, x, {layout, 0, tables}, {&place, 1}), Error);
    EXPECT_THROW(ops_->attention(x, {layout, 0, tables}, {&place, 1}, {.window = 1}), Error);
  }
  const RowPlace place{0, 32};
  EXPECT_THROW(ops_->store(x, x, {layout, 2, tables}, {&place, 1}), Error);
  EXPECT_THROW(ops_->attention(x, {layout, 0, tables}, {&place, 1}, {.window = 2}), Error);
}

}  // namespace
}  // namespace weir

#include <algorithm>
#include <numeric>

#include "base/error.h"
#include "compute/operations/operation_suite.h"

namespace weir {
namespace {

// One sequence's pages. Whatever is not stored holds NaNs.
struct IndexedCache {
  IndexedCache(Backend& ops, const CacheLayout& layout, int length) {
    constexpr size_t kOffset = 128;
    for (int slot = 0; slot < length; ++slot) {
      places.push_back({0, slot});
      if (slot % kBlockTokens == kBlockTokens - 1) block_ends.push_back({0, slot});
      if (slot % kPageTokens != 0) continue;
      pages.push_back(owned.emplace_back(ops.allocate(kOffset + layout.page_bytes())).get());
      ops.import_state(std::vector(pages.back()->bytes(), std::byte{0xFF}), *pages.back());
    }
    table = {0, pages};
    view = {layout, kOffset, {&table, 1}};
  }

  std::vector<std::shared_ptr<Buffer>> owned;
  std::vector<Buffer*> pages;
  std::vector<RowPlace> places;
  std::vector<RowPlace> block_ends;
  PageTable table;
  CacheView view;
};

// Small integers, whose scores are exact and often equal.
Values whole_values(size_t count, unsigned seed) {
  Values values = random_values(count, seed, 0.6F);
  for (float& value : values) value = std::round(value);
  return values;
}

TEST_P(OperationTest, TheBestBlocksAreChosenAndTheLowerWinsATie) {
  constexpr int kSize = 32;
  constexpr int kHeads = 2;
  constexpr int kRows = 35;
  constexpr int kLength = 1300;
  const Values keys = whole_values(size_t{kLength / kBlockTokens} * kSize, 1);
  const Values queries = whole_values(size_t{kRows} * kHeads * kSize, 2);
  // The last budget reaches the blocks that score 0.
  for (const BlockBudget budget : {BlockBudget{1}, BlockBudget{40, 6}, BlockBudget{310}}) {
    const Values found = run([&](Backend& ops) {
      const IndexedCache cache(ops, {.heads = 1, .head_size = 32, .index_size = kSize}, kLength);
      ops.store_block_keys(ops.write(keys, kSize), cache.view, cache.block_ends);
      return ops.choose_blocks(ops.write(queries, kHeads * kSize), cache.view, std::span(cache.places).last(kRows),
                               budget);
    });
    Values expected;
    for (int row = 0; row < kRows; ++row) {
      Values scores((kLength - kRows + row + 1 - budget.unindexed) / kBlockTokens);
      for (size_t block = 0; block < scores.size(); ++block) {
        for (size_t head = 0; head < kHeads; ++head) {
          const float* query = &queries[(size_t{kHeads} * row + head) * kSize];
          scores[block] += std::max(0.0F, std::inner_product(query, query + kSize, &keys[block * kSize], 0.0F));
        }
      }
      std::vector<int> order(scores.size());
      std::iota(order.begin(), order.end(), 0);
      std::stable_sort(order.begin(), order.end(),
                       [&](int first, int second) { return scores[first] > scores[second]; });
      order.resize(budget.blocks);
      std::sort(order.begin(), order.end());
      expected.insert(expected.end(), order.begin(), order.end());
    }
    EXPECT_EQ(found, expected) << budget.blocks << " blocks";
  }
}

// The blocks that are not chosen are never stored, so reading one shows.
TEST_P(OperationTest, SparseAttentionEqualsAttentionOverItsBlocksAlone) {
  constexpr int kHeads = 2;
  constexpr int kBlocks = 35;
  Values chosen;
  std::vector<RowPlace> slots;
  for (int index = 0; index < kBlocks; ++index) {
    const int block = 3 * index - index % 2;
    chosen.push_back(static_cast<float>(block));
    for (int slot = 0; slot < kBlockTokens; ++slot) slots.push_back({0, block * kBlockTokens + slot});
  }
  for (int type = 0; type < kCacheTypeCount; ++type) {
    const int size = type % 2 == 0 ? 64 : 96;
    const CacheTypes types{static_cast<CacheType>(type), static_cast<CacheType>(type)};
    const int tail = type % kBlockTokens;
    const int hidden = type < 2 ? 1 : 0;  // slot 0, as in a draft head
    const int length = 440 + tail;
    std::vector<RowPlace> stored = slots;
    for (int slot = length - tail; slot < length; ++slot) stored.push_back({0, slot});
    const int count = static_cast<int>(stored.size());
    const auto attend = [&](Backend& ops, bool sparse) {
      const IndexedCache cache(ops, {kHeads, size, types, sparse ? 32 : 0}, sparse ? length : count);
      const auto random = [&](int rows, int columns, unsigned seed) {
        return ops.write(random_values(static_cast<size_t>(rows) * columns, seed), columns);
      };
      ops.store(random(count, kHeads * size, 1), random(count, kHeads * size, 2), cache.view,
                sparse ? stored : cache.places);
      AttentionOptions options{.scale = 0.2F, .window = hidden * cache.places.back().slot, .budget = {kBlocks}};
      if (sparse) options.chosen = ops.write(chosen, kBlocks);
      return ops.attention(random(1, 3 * kHeads * size, 3), cache.view, std::span(cache.places).last(1), options);
    };
    EXPECT_EQ(read_all(*ops_, attend(*ops_, true)), read_all(*ops_, attend(*ops_, false)))
        << cache_format(types.keys).name;
  }
}

TEST_P(OperationTest, ARowCannotChooseMoreBlocksThanItHas) {
  const IndexedCache cache(*ops_, {.heads = 1, .head_size = 32, .index_size = 32}, 11);
  const Tensor query = ops_->write(Values(32), 32);
  const std::span last = std::span(cache.places).last(1);
  EXPECT_THROW(ops_->choose_blocks(query, cache.view, last, {3}), Error);
  EXPECT_THROW(ops_->attention(query, cache.view, last, {.chosen = ops_->write(Values{0, 1, 2}, 3), .budget = {3}}),
               Error);
  EXPECT_THROW(ops_->store_block_keys(query, {{1, 32}, 0, cache.view.tables}, last), Error);
}

}  // namespace
}  // namespace weir

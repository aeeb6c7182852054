// The index of sparse attention: one dispatch scores the blocks, and another picks each row's best.

#include <algorithm>

#include "base/arithmetic.h"
#include "compute/vulkan/operations.h"

namespace weir::vulkan {
namespace {

// Rows are taken in waves whose scores fit in this.
constexpr size_t kScoreBytes = size_t{16} << 20;

// As in block_rows.glsl.
struct BlockRow {
  Address keys;
  int candidates;
  int padding = 0;
};

Address index_keys_of(const CacheView& cache, const Buffer& page) {
  return on_device(page).address() + cache.offset + cache.layout.index_offset();
}

// For rows of one sequence, ascending.
void choose_for_wave(Workspace& workspace, const Tensor& queries, const CacheView& cache,
                     std::span<const RowPlace> places, const BlockBudget& budget, const Tensor& chosen) {
  constexpr int kScoringThreads = 64;
  constexpr int kMostWorkgroups = 1024;
  struct Scoring {
    Address rows;
    Address queries;
    Address scores;
    int query_stride;
    int score_stride;
  };
  struct Picking {
    Address rows;
    Address scores;
    Address chosen;
    int score_stride;
    int wanted;
  };
  const int size = cache.layout.index_size;
  const int blocks = budget.candidates(places.back());
  const Tensor scores = workspace.tensor(queries.rows, blocks);
  Accesses accesses{{queries.buffer.get()}, {scores.buffer.get()}};
  std::vector<Address> keys(divide_up(blocks, kPageBlocks));
  for (int page = 0; page < std::ssize(keys); ++page)
    keys[page] = index_keys_of(cache, *accesses.reads.emplace_back(&page_of(cache, places[0].sequence, page)));
  // A table lasts for one command.
  const auto upload_rows = [&](Address table) {
    std::vector<BlockRow> rows;
    for (const RowPlace& place : places) rows.push_back({table, budget.candidates(place)});
    return workspace.table(rows);
  };
  const double count = 1.0 * queries.rows * blocks;
  workspace.dispatch(Shader::score_blocks, {size, queries.columns / size},
                     Scoring{upload_rows(workspace.table(keys)), address_of(queries), address_of(scores),
                             queries.stride, scores.stride},
                     {std::min(kMostWorkgroups, divide_up(blocks, kScoringThreads)), queries.rows}, accesses,
                     {2.0 * blocks * size + 4 * count, 4 * count * queries.columns});
  workspace.dispatch(Shader::pick_blocks, {},
                     Picking{upload_rows(0), address_of(scores), address_of(chosen), scores.stride, budget.blocks},
                     {1, queries.rows}, {{scores.buffer.get()}, {chosen.buffer.get()}}, {24 * count, 0});
}

}  // namespace

void store_block_keys(Workspace& workspace, const Tensor& keys, const CacheView& cache,
                      std::span<const RowPlace> places) {
  if (places.empty()) return;
  struct Arguments {
    Address targets;
    Address keys;
    int key_stride;
    int size;
  };
  Accesses accesses{.reads = {keys.buffer.get()}};
  std::vector<Address> targets;
  for (const RowPlace& place : places) {
    const Buffer& page = *accesses.writes.emplace_back(&page_of(cache, place.sequence, place.slot / kPageTokens));
    targets.push_back(index_keys_of(cache, page) +
                      sizeof(uint16_t) * keys.columns * (place.slot % kPageTokens / kBlockTokens));
  }
  workspace.dispatch(Shader::store_block_keys, {},
                     Arguments{workspace.table(targets), address_of(keys), keys.stride, keys.columns}, {1, keys.rows},
                     accesses, {6.0 * keys.rows * keys.columns, 0});
}

Tensor choose_blocks(Workspace& workspace, const Tensor& queries, const CacheView& cache,
                     std::span<const RowPlace> places, const BlockBudget& budget) {
  Tensor chosen = workspace.tensor(queries.rows, budget.blocks);
  const Tensor compact = workspace.compact(queries);
  for (int first = 0, end = 0; first < queries.rows; first = end) {
    end = first + 1;
    while (end < queries.rows && places[end].follows(places[end - 1]) &&
           sizeof(float) * (end + 1 - first) * budget.candidates(places[end]) <= kScoreBytes)
      ++end;
    const int rows = end - first;
    choose_for_wave(workspace, compact.slice_rows(first, rows), cache, places.subspan(first, rows), budget,
                    chosen.slice_rows(first, rows));
  }
  return chosen;
}

}  // namespace weir::vulkan

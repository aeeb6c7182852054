// The keys of a page's blocks are [index_size, kPageBlocks], so that those of a few pages join into a panel of f16.

#include <bit>
#include <cstring>
#include <functional>
#include <limits>

#include "compute/cpu/block_pages.h"
#include "compute/cpu/operations.h"
#include "compute/half.h"

namespace weir::cpu {
namespace {

// The rows whose scores are held at once, and the blocks of a task.
constexpr int kScoredRows = 32;
constexpr int kTaskBlocks = 128;

uint16_t* block_keys_of(const CacheView& cache, int sequence, int block) {
  std::byte* const page = page_of(cache, sequence, block / kPageBlocks);
  return reinterpret_cast<uint16_t*>(page + cache.layout.index_offset()) + block % kPageBlocks;
}

// Lanes from `end` on repeat a page that exists.
void gather_index_panel(const CacheView& cache, int sequence, int first, int end, int lanes, uint16_t* panel) {
  for (int lane = 0; lane < lanes; lane += kPageBlocks) {
    const uint16_t* keys = block_keys_of(cache, sequence, first + lane < end ? first + lane : first);
    for (int column = 0; column < cache.layout.index_size; ++column, keys += kPageBlocks) {
      uint16_t* const to = panel + column * lanes + lane;
      if (lanes >= kPageBlocks) {
        std::memcpy(to, keys, sizeof(uint16_t) * kPageBlocks);
      } else {
        std::copy_n(keys, lanes, to);
      }
    }
  }
}

// For rows of one sequence. -> [queries.rows, at least `blocks`]
Tensor score_blocks(Workspace& workspace, const Tensor& queries, const CacheView& cache, int sequence, int blocks) {
  const ProductKernels& product = workspace.kernels.products[static_cast<int>(WeightType::f16)];
  const int size = cache.layout.index_size;
  const int lanes = workspace.kernels.panel_rows;
  const int heads = queries.columns / size;
  const int count = queries.rows * heads;
  const std::shared_ptr<Buffer> inputs = workspace.scratch->take(count * product.input_bytes(size));
  for (int query = 0; query < count; ++query)
    product.prepare(row_of(queries, query / heads) + query % heads * size, size, query, count,
                    contents<std::byte>(*inputs));

  Tensor scores = workspace.tensor(queries.rows, round_up(blocks, lanes));
  const int panel_floats = size * lanes / 2;
  const Tensor scratch = workspace.per_thread(panel_floats + count * lanes);
  workspace.threads.run(divide_up(blocks, kTaskBlocks), [&](int task, int thread) {
    float* const panel = row_of(scratch, thread);
    float* const sums = panel + panel_floats;
    for (int first = task * kTaskBlocks; first < std::min(blocks, (task + 1) * kTaskBlocks); first += lanes) {
      gather_index_panel(cache, sequence, first, blocks, lanes, reinterpret_cast<uint16_t*>(panel));
      product.multiply_wide({reinterpret_cast<std::byte*>(panel), size, contents<std::byte>(*inputs), count, sums,
                             nullptr, sums, static_cast<size_t>(lanes)});
      workspace.kernels.clamp(sums, 0, std::numeric_limits<float>::infinity(), count * lanes, sums);
      for (int query = 0; query < count; ++query) {
        float* const score = row_of(scores, query / heads) + first;
        workspace.kernels.scale(sums + query * lanes, 1, nullptr, query % heads == 0 ? nullptr : score, lanes, score);
      }
    }
  });
  return scores;
}

// No score is negative, so their bits have their order. A NaN comes first.
uint32_t rank_of(float score) { return std::bit_cast<uint32_t>(score) & 0x7FFFFFFF; }

void pick_best_blocks(std::span<const float> scores, uint32_t* ranks, std::span<float> chosen) {
  std::transform(scores.begin(), scores.end(), ranks, rank_of);
  uint32_t* const last = ranks + chosen.size() - 1;
  std::nth_element(ranks, last, ranks + scores.size(), std::greater());
  const uint32_t least = *last;
  auto ties = std::count(ranks, last + 1, least);
  auto next = chosen.begin();
  for (size_t block = 0; block < scores.size(); ++block) {
    const uint32_t rank = rank_of(scores[block]);
    if (rank > least || (rank == least && ties-- > 0)) *next++ = static_cast<float>(block);
  }
}

}  // namespace

void store_block_keys(const Tensor& keys, const CacheView& cache, std::span<const RowPlace> places) {
  check_store_block_keys(keys, cache, places);
  constexpr float kLargestHalf = 65504;
  for (int row = 0; row < keys.rows; ++row) {
    uint16_t* const stored = block_keys_of(cache, places[row].sequence, places[row].slot / kBlockTokens);
    for (int column = 0; column < keys.columns; ++column)
      stored[column * kPageBlocks] = float_to_half(std::clamp(row_of(keys, row)[column], -kLargestHalf, kLargestHalf));
  }
}

Tensor choose_blocks(Workspace& workspace, const Tensor& queries, const CacheView& cache,
                     std::span<const RowPlace> places, const BlockBudget& budget) {
  check_choose_blocks(queries, cache, places, budget);
  Tensor chosen = workspace.tensor(queries.rows, budget.blocks);
  for (int first = 0, end = 0; first < queries.rows; first = end) {
    end = first + 1;
    while (end < queries.rows && end - first < kScoredRows && places[end].follows(places[end - 1])) ++end;
    const int blocks = budget.candidates(places[end - 1]);
    const Tensor scores =
        score_blocks(workspace, queries.slice_rows(first, end - first), cache, places[first].sequence, blocks);
    const Tensor ranks = workspace.per_thread(blocks);
    workspace.threads.run(end - first, [&](int row, int thread) {
      pick_best_blocks(std::span(row_of(scores, row), budget.candidates(places[first + row])),
                       reinterpret_cast<uint32_t*>(row_of(ranks, thread)),
                       std::span(row_of(chosen, first + row), budget.blocks));
    });
  }
  return chosen;
}

}  // namespace weir::cpu

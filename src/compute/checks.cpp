#include "compute/checks.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/error.h"

namespace weir {
namespace {

void require_layout(std::string_view operation, const CacheLayout& layout) {
  if (layout.heads <= 0 || layout.head_size <= 0 || layout.head_size % kHeadMultiple != 0 ||
      layout.head_size > kLargestHead)
    throw Error("{}: cannot use {} heads of {}", operation, layout.heads, layout.head_size);
}

// The positions [first, last] of a sequence must have pages.
void require_pages(std::string_view operation, const CacheView& cache, int sequence, int first, int last) {
  if (sequence < 0 || sequence >= std::ssize(cache.tables))
    throw Error("{}: there is no sequence {} among {}", operation, sequence, cache.tables.size());
  const PageTable& table = cache.tables[sequence];
  for (int page = first / kPageTokens; page <= last / kPageTokens; ++page) {
    const int index = page - table.first_page;
    if (first < 0 || index < 0 || index >= std::ssize(table.pages) || table.pages[index] == nullptr ||
        table.pages[index]->bytes() < cache.offset + cache.layout.page_bytes())
      throw Error("{}: sequence {} has no page for positions {} to {}", operation, sequence, first, last);
  }
}

void require_index(std::string_view operation, const CacheLayout& layout) {
  if (layout.index_size <= 0 || layout.index_size % kHeadMultiple != 0 || layout.index_size > kLargestHead)
    throw Error("{}: cannot use index keys of {}", operation, layout.index_size);
}

void require_budget(std::string_view operation, const BlockBudget& budget, std::span<const RowPlace> places) {
  for (const RowPlace& place : places) {
    if (budget.blocks < 1 || budget.unindexed < 0 || budget.candidates(place) < budget.blocks)
      throw Error("{}: the row in slot {} cannot choose {} blocks", operation, place.slot, budget.blocks);
  }
}

void require_delta_weights(const RecurrentLayout& layout, const DeltaNetWeights& weights) {
  if (std::min({layout.key_heads, layout.value_heads, layout.key_size, layout.value_size, layout.taps}) <= 0 ||
      layout.value_heads % layout.key_heads != 0 || layout.key_size % kHeadMultiple != 0 ||
      layout.value_size % kHeadMultiple != 0 || std::max(layout.key_size, layout.value_size) > kLargestHead ||
      layout.taps > kMostTaps) {
    throw Error("delta_net: cannot use {} key heads of {}, {} value heads of {} and {} taps", layout.key_heads,
                layout.key_size, layout.value_heads, layout.value_size, layout.taps);
  }
  require_shape("delta_net", weights.convolution, layout.taps, layout.channels());
  require_shape("delta_net", weights.decay_rate, 1, layout.value_heads);
  require_shape("delta_net", weights.decay_bias, 1, layout.value_heads);
  require_norm("delta_net", weights.output_norm, layout.value_size);
}

void require_forks(const RecurrentRun& run, size_t bytes) {
  int previous = 0;
  for (const RecurrentFork& fork : run.forks) {
    if (fork.rows <= previous || fork.rows >= run.rows || fork.state == nullptr || fork.state->bytes() < bytes)
      throw Error("delta_net: a fork after {} of {} rows is out of order or lacks {} bytes", fork.rows, run.rows,
                  bytes);
    previous = fork.rows;
  }
}

}  // namespace

void require_shape(std::string_view operation, const Tensor& x, int rows, int columns) {
  if (x.rows != rows || x.columns != columns)
    throw Error("{}: a tensor has shape [{}, {}], expected [{}, {}]", operation, x.rows, x.columns, rows, columns);
}

void require_norm(std::string_view operation, const Norm& norm, int columns) {
  if (norm.weight) require_shape(operation, norm.weight, 1, columns);
}

void require_equal_bytes(std::string_view operation, size_t from, size_t to) {
  if (from != to) throw Error("{}: from {} bytes to {}", operation, from, to);
}

void check_load_matrix(const WeightData& data, WeightType type) {
  if (data.rows <= 0 || data.columns <= 0 || data.matrices.empty() || data.columns % describe(type).block_values != 0) {
    throw Error("load_matrix: {} matrices of [{}, {}] cannot be {}", data.matrices.size(), data.rows, data.columns,
                describe(type).name);
  }
  if (type != data.type && (is_quantised(data.type) || (type != WeightType::q8_0 && type != WeightType::q4_0)))
    throw Error("load_matrix: {} cannot be converted to {}", describe(data.type).name, describe(type).name);
}

void check_write(std::span<const float> values, int columns) {
  if (columns <= 0 || values.size() % columns != 0)
    throw Error("write: {} values do not make rows of {}", values.size(), columns);
}

void check_read(const Tensor& x, std::span<float> values) {
  if (values.size() != static_cast<size_t>(x.rows) * x.columns)
    throw Error("read: [{}, {}] is not {} values", x.rows, x.columns, values.size());
}

void check_select_rows(const Tensor& x, std::span<const int> rows) {
  for (const int row : rows)
    if (row < 0 || row >= x.rows) throw Error("select_rows: there is no row {} among {}", row, x.rows);
}

int check_multiply_ranges(const Tensor& x, const Matrix& matrix, std::span<const RowRange> ranges) {
  require_shape("multiply_ranges", x, x.rows, matrix.columns);
  int rows = 0;
  for (const auto [first, count] : ranges) {
    if (first < 0 || count < 0 || count > matrix.rows - first)
      throw Error("multiply_ranges: {} rows from {} do not lie within {}", count, first, matrix.rows);
    rows += count;
  }
  return rows;
}

void check_feed_forward(const FeedForward& weights) {
  if (weights.gate->rows != weights.up->rows)
    throw Error("feed_forward: the gate has {} rows, and the up projection {}", weights.gate->rows, weights.up->rows);
}

void check_experts(const Tensor& x, const Tensor& router_logits, const FeedForward& weights,
                   const RoutingOptions& options) {
  const int count = weights.up->count;
  const int used = options.experts_used;
  require_shape("experts", router_logits, x.rows, count);
  if (options.expert_scales) require_shape("experts", options.expert_scales, 1, count);
  if (used < 1 || used > count || weights.gate->count != count || weights.down->count != count) {
    throw Error("experts: cannot use {} of {} gates, {} up and {} down projections", used, weights.gate->count, count,
                weights.down->count);
  }
}

void check_rotate(const Tensor& x, const Tensor& rotation, const RotaryPairs& pairs) {
  const int count = rotation.columns / 2;
  const bool adjacent = pairs.distance == 1;
  require_shape("rotate", rotation, x.rows, 2 * count);
  if (pairs.head_size <= 0 || x.columns % pairs.head_size != 0 || (!adjacent && pairs.distance < count) ||
      (adjacent ? 2 * count : pairs.distance + count) > pairs.head_size) {
    throw Error("rotate: {} pairs at distance {} do not fit heads of {} in rows of {}", count, pairs.distance,
                pairs.head_size, x.columns);
  }
}

void check_store(const Tensor& keys, const Tensor& values, const CacheView& cache, std::span<const RowPlace> places) {
  require_layout("store", cache.layout);
  require_shape("store", keys, static_cast<int>(places.size()), cache.layout.heads * cache.layout.head_size);
  require_shape("store", values, keys.rows, keys.columns);
  for (const RowPlace& place : places) require_pages("store", cache, place.sequence, place.slot, place.slot);
}

void check_attention(const Tensor& queries, const CacheView& cache, std::span<const RowPlace> places,
                     const AttentionOptions& options) {
  require_layout("attention", cache.layout);
  const int shared_columns = cache.layout.heads * cache.layout.head_size;
  require_shape("attention", queries, static_cast<int>(places.size()),
                round_up(std::max(1, queries.columns), shared_columns));
  for (size_t first = 0, end = 0; first < places.size(); first = end) {
    for (end = first + 1; end < places.size() && places[end].follows(places[end - 1]);) ++end;
    const int first_seen = options.first_seen(places[first].slot);
    if (first_seen > places[first].last_seen)
      throw Error("attention: the row in slot {} sees nothing", places[first].slot);
    require_pages("attention", cache, places[first].sequence, first_seen, places[end - 1].last_seen);
  }
  if (!options.chosen) return;
  require_index("attention", cache.layout);
  require_budget("attention", options.budget, places);
  require_shape("attention", options.chosen, queries.rows, options.budget.blocks);
  for (const RowPlace& place : places)
    if (options.first_seen(place.slot) >= kBlockTokens) throw Error("attention: a window must start in block 0");
}

void check_store_block_keys(const Tensor& keys, const CacheView& cache, std::span<const RowPlace> places) {
  require_index("store_block_keys", cache.layout);
  require_shape("store_block_keys", keys, static_cast<int>(places.size()), cache.layout.index_size);
  for (const RowPlace& place : places) require_pages("store_block_keys", cache, place.sequence, place.slot, place.slot);
}

void check_choose_blocks(const Tensor& queries, const CacheView& cache, std::span<const RowPlace> places,
                         const BlockBudget& budget) {
  require_index("choose_blocks", cache.layout);
  require_shape("choose_blocks", queries, static_cast<int>(places.size()),
                round_up(std::max(1, queries.columns), cache.layout.index_size));
  require_budget("choose_blocks", budget, places);
  for (size_t row = 0; row < places.size(); ++row) {
    if (row + 1 == places.size() || !places[row + 1].follows(places[row]))
      require_pages("choose_blocks", cache, places[row].sequence, 0, places[row].last_seen);
  }
}

void check_row_of_state(std::string_view operation, const Buffer& state, size_t first, int count) {
  if (count < 0 || sizeof(float) * (first + count) > state.bytes())
    throw Error("{}: {} values from {} do not lie within {} bytes", operation, count, first, state.bytes());
}

void check_streams(std::string_view operation, const Tensor& x, int streams) {
  if (streams < 1 || x.columns % streams != 0)
    throw Error("{}: {} columns are not {} streams", operation, x.columns, streams);
}

void check_delta_net(const DeltaNetInputs& inputs, const DeltaNetWeights& weights, const RecurrentView& state) {
  const RecurrentLayout& layout = state.layout;
  require_delta_weights(layout, weights);
  const size_t bytes = state.offset + layout.bytes();
  int rows = 0;
  for (const RecurrentRun& run : state.runs) {
    if (run.rows < 1 || run.before == nullptr || run.after == nullptr || run.before == run.after ||
        std::min(run.before->bytes(), run.after->bytes()) < bytes)
      throw Error("delta_net: run {} needs rows, and two buffers of {} bytes", &run - state.runs.data(), bytes);
    require_forks(run, bytes);
    rows += run.rows;
  }
  require_shape("delta_net", inputs.mixed, rows, layout.channels());
  if (inputs.gate) require_shape("delta_net", inputs.gate, rows, layout.value_heads * layout.value_size);
  require_shape("delta_net", inputs.decay, rows, layout.value_heads);
  require_shape("delta_net", inputs.strength, rows, layout.value_heads);
}

}  // namespace weir

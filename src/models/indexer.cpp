#include "models/indexer.h"

#include <utility>

#include "models/history.h"

namespace weir {

Indexer::Indexer(Binder& binder, const std::string& block, const IndexShape& shape, Rotary rotary, StateSpec& state)
    : shape_(shape),
      rotary_(std::move(rotary)),
      history_(state.add_history(kBlockTokens - 1, shape.size + 2 * rotary_.frequencies.columns)),
      key_(binder.precise_matrix(block + "indexer.k_proj.weight", shape.size, binder.width())),
      query_(binder.precise_matrix(block + "indexer.q_proj.weight", shape.heads * shape.size, binder.width())),
      key_norm_(binder.norm(block + "indexer.k_norm.weight", shape.size)),
      query_norm_(binder.norm(block + "indexer.q_norm.weight", shape.size)) {
  if (shape.size < 2 * rotary_.frequencies.columns)
    binder.settings().refuse("attention.indexer.key_length", "is less than the dimensions that are rotated");
  rotary_.pairs.head_size = shape.size;
}

void Indexer::store(Pass& pass, const Tensor& input, const CacheView& cache) const {
  if (pass.guessed_slots > 0) return;
  Backend& ops = pass.ops;
  const Tensor rotation = pass.rotation(rotary_.frequencies, rotary_.magnitude);
  const History history(ops, pass.batch(), history_, ops.join_columns(ops.multiply(input, *key_), rotation));
  std::vector<int> rows;
  std::vector<RowPlace> places;
  for (int row = 0; row < input.rows; ++row) {
    if (pass.places()[row].slot % kBlockTokens != kBlockTokens - 1) continue;
    rows.push_back(row);
    places.push_back(pass.places()[row]);
  }
  if (rows.empty()) return;

  const Tensor firsts = history.before(kBlockTokens - 1, rows);
  const Tensor mean = firsts.slice_columns(0, shape_.size);
  for (int distance = kBlockTokens - 2; distance >= 0; --distance)
    ops.add(mean, history.before(distance, rows).slice_columns(0, shape_.size));
  ops.scale(mean, 1.0F / kBlockTokens);
  const Tensor keys = ops.norm(mean, key_norm_);
  ops.rotate(keys, firsts.slice_columns(shape_.size, rotation.columns), rotary_.pairs);
  ops.store_block_keys(keys, cache, places);
}

Tensor Indexer::choose(Pass& pass, const Tensor& input, const CacheView& cache, int first_row,
                       std::span<const RowPlace> places) const {
  Backend& ops = pass.ops;
  const int rows = static_cast<int>(places.size());
  const Tensor raw = ops.multiply(input.slice_rows(first_row, rows), *query_);
  const Tensor queries = ops.norm(raw.with_columns(shape_.size), query_norm_).with_columns(raw.columns);
  ops.rotate(queries, pass.rotation(rotary_.frequencies, rotary_.magnitude).slice_rows(first_row, rows), rotary_.pairs);
  return ops.choose_blocks(queries, cache, places, budget(pass));
}

}  // namespace weir

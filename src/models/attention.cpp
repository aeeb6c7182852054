#include "models/attention.h"

#include <algorithm>

namespace weir {

Attention::Attention(Binder& binder, const std::string& block, const AttentionShape& shape, StateSpec& state)
    : shape_(shape),
      cache_(state.add_attention(
          {shape.key_value_heads, head_size(), binder.cache_choice().for_window(shape.window), shape.index.size},
          shape.window, layer_of(block))) {
  binder.settings().expect_divisor("attention.head_count_kv", shape.key_value_heads, shape.heads);
  const int size = shape.key_value_heads * head_size();
  key_ = binder.matrix(block + "attn_k.weight", size, binder.width());
  if (!shape.keys_as_values) value_ = binder.matrix(block + "attn_v.weight", size, binder.width());
  if (shape.head_norms) key_norm_ = binder.norm(block + "attn_k_norm.weight", head_size());
  if (shape.value_norm) value_norm_ = Norm{Tensor(), binder.epsilon()};
  if (shape.index.heads > 0) indexer_.emplace(binder, block, shape.index, shape.rotary, state);
  if (shape.writes_last_state) binder.begin_wanted_rows();
  bind_queries(binder, block);
}

Attention::Attention(Binder& binder, const std::string& block, const AttentionShape& shape, const CacheSlot& owner)
    : shape_(shape), cache_(owner) {
  binder.settings().expect_divisor("attention.head_count_kv", owner.layout.heads, shape.heads);
  // Some releases carry these, though nothing reads them.
  for (const char* const unused : {"attn_k.weight", "attn_v.weight", "attn_k_norm.weight"}) binder.skip(block + unused);
  bind_queries(binder, block);
}

void Attention::bind_queries(Binder& binder, const std::string& block) {
  const int size = shape_.heads * head_size();
  query_ = binder.matrix(block + "attn_q.weight", shape_.gated ? 2 * size : size, binder.width());
  if (shape_.head_norms) query_norm_ = binder.norm(block + "attn_q_norm.weight", head_size());
  output_ = binder.matrix(block + "attn_output.weight", binder.width(), size);
}

Tensor Attention::run(Pass& pass, const Tensor& input) const {
  Backend& ops = pass.ops;
  const CacheView cache = pass.cache(cache_);
  if (indexer_) indexer_->store(pass, input, cache);
  const Tensor projected = key_ ? store_and_query(pass, input, cache) : ops.multiply(input, *query_);
  const Tensor heads = projected.with_columns(projected.columns / shape_.heads);

  const Tensor queries = norm_heads(pass, heads.slice_columns(0, head_size()), query_norm_, shape_.heads);
  ops.rotate(queries, pass.rotation(shape_.rotary.frequencies, shape_.rotary.magnitude), shape_.rotary.pairs);
  const Tensor attended = attend(pass, input, queries, cache);
  if (shape_.gated)
    ops.gate(attended.with_columns(head_size()), heads.slice_columns(head_size(), head_size()), Activation::sigmoid);
  return ops.multiply(attended, *output_);
}

Tensor Attention::attend(Pass& pass, const Tensor& input, const Tensor& queries, const CacheView& cache) const {
  Backend& ops = pass.ops;
  // The rows of an image see each other only in layers with a window.
  if (cache_.window > 0) return ops.attention(queries, cache, pass.places(), {shape_.scale, cache_.window});
  const std::vector<RowPlace> places = pass.causal_places();
  if (queries.rows == 0) return queries;
  const BlockBudget budget = indexer_ ? indexer_->budget(pass) : BlockBudget();
  // Within its budget, a row sees every block.
  const auto is_sparse = [&](int row) { return indexer_ && budget.candidates(places[row]) > budget.blocks; };
  const Tensor inputs = indexer_ ? pass.rows_left(input) : Tensor();
  std::vector<Tensor> parts;
  for (int first = 0, end = 0; first < queries.rows; first = end) {
    // To hide slot 0, each row has a window of its own.
    end = first + 1;
    while (!shape_.hides_first && end < queries.rows && is_sparse(end) == is_sparse(first)) ++end;
    const std::span own = std::span(places).subspan(first, end - first);
    AttentionOptions options{.scale = shape_.scale, .window = shape_.hides_first ? own[0].slot : 0, .budget = budget};
    if (indexer_ && is_sparse(first)) options.chosen = indexer_->choose(pass, inputs, cache, first, own);
    parts.push_back(ops.attention(queries.slice_rows(first, end - first), cache, own, options));
  }
  return parts.size() == 1 ? parts.front() : ops.join_rows(parts);
}

// Stores the keys and values of every row, and returns the query projection of the rows that go on.
Tensor Attention::store_and_query(Pass& pass, const Tensor& input, const CacheView& cache) const {
  Backend& ops = pass.ops;
  const bool all_go_on = !shape_.writes_last_state || !pass.has_unwanted_rows();
  std::vector<const Matrix*> matrices{key_.get()};
  if (value_) matrices.push_back(value_.get());
  if (all_go_on) matrices.push_back(query_.get());
  const std::vector<Tensor> projected = ops.project(input, matrices);

  const int heads = shape_.key_value_heads;
  const Tensor values = norm_heads(pass, projected[value_ ? 1 : 0].with_columns(head_size()), value_norm_, heads);
  const Tensor keys = norm_heads(pass, projected[0].with_columns(head_size()), key_norm_, heads);
  ops.rotate(keys, pass.rotation(shape_.rotary.frequencies, shape_.rotary.magnitude), shape_.rotary.pairs);
  ops.store(keys, values, cache, pass.places());

  return all_go_on ? projected.back() : ops.multiply(pass.keep_wanted_rows(input), *query_);
}

// [rows * count, head_size] -> [rows, count * head_size]
Tensor Attention::norm_heads(Pass& pass, const Tensor& heads, const std::optional<Norm>& norm, int count) const {
  return (norm ? pass.ops.norm(heads, *norm) : heads).with_columns(count * head_size());
}

}  // namespace weir

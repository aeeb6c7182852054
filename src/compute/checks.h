// What the operations of backend.h require of their arguments, for every back end. Each throws an Error that names the
// operation.
#pragma once

#include <span>
#include <string_view>

#include "compute/backend.h"

namespace weir {

void require_shape(std::string_view operation, const Tensor& x, int rows, int columns);
void require_norm(std::string_view operation, const Norm& norm, int columns);
void require_equal_bytes(std::string_view operation, size_t from, size_t to);

void check_load_matrix(const WeightData& data, WeightType type);
void check_write(std::span<const float> values, int columns);
void check_read(const Tensor& x, std::span<float> values);
void check_select_rows(const Tensor& x, std::span<const int> rows);
void check_row_of_state(std::string_view operation, const Buffer& state, size_t first, int count);
void check_streams(std::string_view operation, const Tensor& x, int streams);

// Returns the rows of all ranges.
int check_multiply_ranges(const Tensor& x, const Matrix& matrix, std::span<const RowRange> ranges);
void check_feed_forward(const FeedForward& weights);
void check_experts(const Tensor& x, const Tensor& router_logits, const FeedForward& weights,
                   const RoutingOptions& options);

void check_rotate(const Tensor& x, const Tensor& rotation, const RotaryPairs& pairs);
void check_store(const Tensor& keys, const Tensor& values, const CacheView& cache, std::span<const RowPlace> places);
void check_attention(const Tensor& queries, const CacheView& cache, std::span<const RowPlace> places,
                     const AttentionOptions& options);
void check_store_block_keys(const Tensor& keys, const CacheView& cache, std::span<const RowPlace> places);
void check_choose_blocks(const Tensor& queries, const CacheView& cache, std::span<const RowPlace> places,
                         const BlockBudget& budget);
void check_delta_net(const DeltaNetInputs& inputs, const DeltaNetWeights& weights, const RecurrentView& state);

}  // namespace weir

// The operations that models are written in.
//
// - A row's result depends on that row and its sequence's state alone, to the last bit: not on the other rows of the
//   call, their number, or the number of threads.
// - Operations take effect in the order of the calls. Only wait() and read() wait for them.
// - A wrong shape throws an Error that names the operation. Tensors of no rows are fine.
// - After a DeviceLostError, the back end and all that it made can only be dropped.
// - One thread at a time uses a back end. Its buffers and weights may be dropped on any thread, and may outlive it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/pinned.h"
#include "compute/cache.h"
#include "compute/recurrent.h"
#include "compute/tensor.h"
#include "compute/weights.h"

namespace weir {

class ThreadPool;

// Weights in a back end's own form: `count` matrices of [rows, columns].
class Weights : Pinned {
 public:
  virtual ~Weights() = default;

  const int rows;
  const int columns;
  const int count;

 protected:
  explicit Weights(const WeightData& data)
      : rows(data.rows), columns(data.columns), count(static_cast<int>(data.matrices.size())) {}
};

// Weights to multiply by.
class Matrix : public Weights {
 public:
  // An adapter's update, or both null: every product by the matrix adds update_up(update_down(x)). They are stacks as
  // high as it is, of the same back end, and in the same place.
  std::unique_ptr<Matrix> update_down;  // [rank, columns]
  std::unique_ptr<Matrix> update_up;    // [rows, rank]

 protected:
  using Weights::Weights;
};

// Weights to look rows up in.
class Table : public Weights {
 public:
  // Likewise, for embed_updated().
  std::unique_ptr<Table> update_down;  // [rows, rank]
  std::unique_ptr<Matrix> update_up;   // [columns, rank]

 protected:
  using Weights::Weights;
};

struct MatrixOptions {
  // The data's own type, or q8_0 or q4_0 to quantise floating-point data whose rows are multiples of 32.
  WeightType type;
  // On the CPU, false keeps no copy: every product reads the data where it lies, more slowly, with the same result.
  bool repack = true;
  // A GPU leaves such a matrix to the CPU. The matrices of one operation are in one place.
  bool on_host = false;
  // IQ2 and IQ3 keep their size, where they would be widened. Products are slower, with the same result.
  bool compact = false;
  // For a stack of experts on the CPU. Below 1, only this share of them is kept repacked, those most used, and the
  // others are read from their file when they are chosen. The result is the same.
  double resident_share = 1;
  int device = 0;  // among the GPUs that share a model
};

enum class Activation { silu, gelu, sigmoid, identity, erf_gelu };  // gelu is the tanh approximation of the last

// x / sqrt(mean(x²) + epsilon) * weight
struct Norm {
  Tensor weight;  // [1, columns], or empty for none
  float epsilon = 0;
};

struct RotaryPairs {
  int head_size = 0;
  // Frequency i turns the values (i, i + distance) of each head; a distance of 1 means (2i, 2i + 1).
  int distance = 0;
};

// Which blocks a row of sparse attention chooses from. The slots after them, its tail, are always seen.
struct BlockBudget {
  int blocks = 0;     // that it chooses
  int unindexed = 0;  // the newest slots that it sees, whose blocks have no keys yet

  int candidates(const RowPlace& place) const { return std::max(0, place.last_seen + 1 - unindexed) / kBlockTokens; }
  int first_of_tail(const RowPlace& place) const { return candidates(place) * kBlockTokens; }
  int slots_seen(const RowPlace& place) const {
    return blocks * kBlockTokens + place.last_seen + 1 - first_of_tail(place);
  }
};

struct AttentionOptions {
  float scale = 1;
  int window = 0;  // a row sees back over this many slots, its own included; 0 means all
  // From choose_blocks(), or empty. A row then reads only these and its tail, and a window must start in block 0.
  Tensor chosen = {};
  BlockBudget budget = {};

  int first_seen(int slot) const { return window > 0 ? std::max(0, slot + 1 - window) : 0; }
};

// down(activation(gate(x)) * up(x)), once or for each expert.
struct FeedForward {
  std::unique_ptr<Matrix> gate;  // [hidden, width]
  std::unique_ptr<Matrix> up;    // [hidden, width]
  std::unique_ptr<Matrix> down;  // [width, hidden]
  Activation activation = Activation::silu;
};

// Consecutive rows of a matrix.
struct RowRange {
  int first = 0;
  int count = 0;
};

struct RoutingOptions {
  int experts_used = 0;
  Tensor expert_scales;  // [1, experts], or empty for none
};

struct DeltaNetWeights {
  Tensor convolution;  // [taps, channels], the oldest input's tap first
  Tensor decay_rate;   // [1, value_heads]: -exp(A_log)
  Tensor decay_bias;   // [1, value_heads]
  Norm output_norm;    // over value_size
  // Value head j reads key head j % key_heads if true, and j / (value_heads / key_heads) if false.
  bool tiled_heads = false;
  Activation gate = Activation::silu;
};

struct DeltaNetInputs {
  Tensor mixed;     // [rows, channels], before the convolution
  Tensor gate;      // [rows, value_heads * value_size], before its activation; empty if only the state is wanted
  Tensor decay;     // [rows, value_heads], before the bias and the softplus
  Tensor strength;  // [rows, value_heads], before the sigmoid
};

inline constexpr int kClassCandidates = 4;

class Backend : Pinned {
 public:
  virtual ~Backend() = default;

  // For people, such as "CPU (AVX2, 8 threads)".
  virtual std::string description() const = 0;
  // The host's, which its user may borrow between operations.
  virtual ThreadPool& threads() = 0;

  virtual std::unique_ptr<Matrix> load_matrix(const WeightData& data, const MatrixOptions& options) = 0;
  virtual std::unique_ptr<Table> load_table(const WeightData& data) = 0;

  // Memory for state, with unspecified contents. Throws OutOfMemoryError when there is none.
  virtual std::shared_ptr<Buffer> allocate(size_t bytes) = 0;
  // The same, where GPUs share a model: each holds this many consecutive bytes. One device holds them all.
  virtual std::shared_ptr<Buffer> allocate_shares(std::span<const size_t> bytes);
  // Gives back the memory of dropped tensors, which it otherwise keeps for the next ones.
  virtual void release_idle() = 0;
  virtual void clear(Buffer& buffer) = 0;
  // The buffers have the same size.
  virtual void copy(const Buffer& from, Buffer& to) = 0;

  // A buffer's contents as bytes, which only a back end with the same state_format() can use. The sizes are equal.
  // Any thread may export a buffer that is no longer being written.
  virtual void export_state(const Buffer& buffer, std::span<std::byte> bytes) const = 0;
  virtual void import_state(std::span<const std::byte> bytes, Buffer& buffer) = 0;
  virtual std::string state_format() const = 0;
  // As version 1 of the cache folder named it.
  virtual std::string first_state_format() const { return state_format(); }

  // -> [values.size() / columns, columns]
  virtual Tensor write(std::span<const float> values, int columns) = 0;
  // Returns when all operations have run. Until the next one, reading any part of `wanted` then waits no more.
  virtual void wait(const Tensor& wanted) = 0;
  // `values` has x.rows * x.columns elements.
  virtual void read(const Tensor& x, std::span<float> values) = 0;

  // For sampling without reading whole rows. Token t is in class t % classes, and each class gives its best values,
  // best first, and then their tokens. A value that is not finite becomes a NaN, and the best.
  // -> [rows, classes * 2 * kClassCandidates], or empty where it is as quick to read the rows
  virtual Tensor candidates(const Tensor& logits) = 0;

  // State that is plain floats, from number `first` on. -> [1, count]
  virtual Tensor load_row(const Buffer& state, size_t first, int count) = 0;
  virtual void save_row(const Tensor& x, Buffer& state, size_t first) = 0;

  // -> [tokens, table.columns], times `scale`
  virtual Tensor embed(const Table& table, std::span<const int32_t> tokens, float scale) = 0;
  // The same, plus the table's update if it has one.
  Tensor embed_updated(const Table& table, std::span<const int32_t> tokens, float scale) {
    Tensor x = embed(table, tokens, scale);
    if (table.update_down) add(x, multiply(embed(*table.update_down, tokens, scale), *table.update_up));
    return x;
  }
  // -> [rows.size(), x.columns]
  virtual Tensor select_rows(const Tensor& x, std::span<const int> rows) = 0;
  // A copy of the parts, one below the other. There is at least one.
  Tensor join_rows(std::span<const Tensor> parts);
  // -> [rows, left.columns + right.columns]
  Tensor join_columns(const Tensor& left, const Tensor& right);

  // -> the shape of x
  virtual Tensor norm(const Tensor& x, const Norm& norm) = 0;
  // x += y
  virtual void add(const Tensor& x, const Tensor& y) = 0;
  // x += norm(y)
  virtual void add_normed(const Tensor& x, const Tensor& y, const Norm& norm) = 0;
  // x *= factor
  virtual void scale(const Tensor& x, float factor) = 0;
  // x *= activation(gates), where `gates` has the shape of x, or one column.
  virtual void gate(const Tensor& x, const Tensor& gates, Activation activation) = 0;
  // x = activation(x)
  virtual void activate(const Tensor& x, Activation activation) = 0;
  // -> x, with each value brought within [least, most]
  virtual Tensor clamp(const Tensor& x, float least, float most) = 0;
  // -> x, less the mean of each row
  virtual Tensor centre(const Tensor& x) = 0;
  // x = limit * tanh(x / limit)
  virtual void soft_cap(const Tensor& x, float limit) = 0;
  // With d = factor * the sum of a row: sign(d) * sqrt(max(|d|, 1e-6)). -> [rows, 1]
  virtual Tensor signed_root_of_sum(const Tensor& x, float factor) = 0;

  // For rows that hold several streams side by side: x is [rows, streams * width], without gaps. These three are made
  // of the operations above, and a back end may do each in one pass.
  // Norms each stream by itself. The weight is as long as the row.
  virtual Tensor norm_streams(const Tensor& x, const Norm& norm, int streams);
  // -> [rows, width]: the mean over the streams of x * sigmoid(gates). It overwrites x.
  virtual Tensor mix_streams(const Tensor& x, const Tensor& gates, int streams);
  // Adds y ([rows, width]) to each stream, times its column of `factors` ([rows, streams]).
  virtual void add_to_streams(const Tensor& x, const Tensor& y, const Tensor& factors);

  // x is [rows, columns] -> one [rows, matrix.rows] for each matrix. One call costs less than several.
  virtual std::vector<Tensor> project(const Tensor& x, std::span<const Matrix* const> matrices) = 0;
  Tensor multiply(const Tensor& x, const Matrix& matrix) {
    const Matrix* const only = &matrix;
    return project(x, {&only, 1}).front();
  }

  // The columns of multiply() that these rows of the matrix give, in the order of the ranges. It reads no others.
  virtual Tensor multiply_ranges(const Tensor& x, const Matrix& matrix, std::span<const RowRange> ranges) = 0;

  // x is [rows, width] -> [rows, width]
  virtual Tensor feed_forward(const Tensor& x, const FeedForward& weights) = 0;

  // Sends each row to the experts with the highest `router_logits` ([rows, experts]), and sums their outputs, best
  // first, weighted by the softmax over those logits and by the experts' scales. x is [rows, width] -> [rows, width]
  virtual Tensor experts(const Tensor& x, const Tensor& router_logits, const FeedForward& weights,
                         const RoutingOptions& options) = 0;

  // The cosines, then the sines, of position * frequency. `frequencies` is [1, n] -> [places, 2 * n]
  virtual Tensor rotation(const Tensor& frequencies, std::span<const RowPlace> places) = 0;
  // Turns every head of x ([rows, heads * head_size]) by its row of `rotation`. Other values stay as they are.
  virtual void rotate(const Tensor& x, const Tensor& rotation, const RotaryPairs& pairs) = 0;

  // Writes keys and values, each [places, layout.heads * head_size], into the pages.
  virtual void store(const Tensor& keys, const Tensor& values, const CacheView& cache,
                     std::span<const RowPlace> places) = 0;
  // Attention over what is stored, from the window's start to each row's last_seen. Query head h reads key-value head
  // h / (heads / layout.heads). `queries` is [places, heads * head_size] -> the same shape
  virtual Tensor attention(const Tensor& queries, const CacheView& cache, std::span<const RowPlace> places,
                           const AttentionOptions& options) = 0;

  // Writes the keys ([places, layout.index_size]) of the blocks that the places lie in.
  virtual void store_block_keys(const Tensor& keys, const CacheView& cache, std::span<const RowPlace> places) = 0;
  // A block's score is the sum of max(0, query . key) over a row's queries ([places, heads * layout.index_size]). Each
  // row has at least budget.blocks candidates. -> [places, budget.blocks]: the numbers of the best, ascending, where
  // the lower block wins a tie
  virtual Tensor choose_blocks(const Tensor& queries, const CacheView& cache, std::span<const RowPlace> places,
                               const BlockBudget& budget) = 0;

  // Gated DeltaNet, from the convolution to the gated norm. -> [rows, value_heads * value_size]
  virtual Tensor delta_net(const DeltaNetInputs& inputs, const DeltaNetWeights& weights,
                           const RecurrentView& state) = 0;

  // -> [rows, columns], with unspecified values
  virtual Tensor new_tensor(int rows, int columns) = 0;
  // to = from, which has the same shape
  virtual void assign(const Tensor& to, const Tensor& from) = 0;
};

}  // namespace weir

#include "compute/cpu/cpu_backend.h"

#include <cmath>
#include <cstring>

#include "compute/cpu/matrix_trial.h"
#include "compute/cpu/operations.h"
#include "compute/cpu/panel_matrix.h"
#include "compute/cpu/products.h"
#include "compute/mapped_table.h"

namespace weir {
namespace cpu {
namespace {

class CpuBackend final : public Backend {
 public:
  CpuBackend(std::shared_ptr<ThreadPool> threads, const Kernels& kernels, std::string name)
      : kernels_(kernels), name_(std::move(name)), workspace_(kernels, std::move(threads)) {}

  ThreadPool& threads() override { return workspace_.threads; }

  std::string description() const override {
    const int threads = workspace_.threads.size();
    return fmt::format("CPU ({}, {} thread{})", name_, threads, threads == 1 ? "" : "s");
  }

  std::unique_ptr<Matrix> load_matrix(const WeightData& data, const MatrixOptions& options) override {
    check_load_matrix(data, options.type);
    auto matrix = std::make_unique<PanelMatrix>(workspace_, arena_, data, options);
    if (matrix->streamed()) reader_.add(matrix->streamed());
    return matrix;
  }

  std::unique_ptr<Table> load_table(const WeightData& data) override { return std::make_unique<MappedTable>(data); }

  std::shared_ptr<Buffer> allocate(size_t bytes) override { return std::make_shared<HostBuffer>(bytes); }

  void release_idle() override { workspace_.scratch->release_idle(); }

  void clear(Buffer& buffer) override { std::memset(contents<std::byte>(buffer), 0, buffer.bytes()); }

  void copy(const Buffer& from, Buffer& to) override {
    require_equal_bytes("copy", from.bytes(), to.bytes());
    std::memcpy(contents<std::byte>(to), contents<std::byte>(from), from.bytes());
  }

  void export_state(const Buffer& buffer, std::span<std::byte> bytes) const override {
    require_equal_bytes("export_state", buffer.bytes(), bytes.size());
    std::memcpy(bytes.data(), contents<std::byte>(buffer), bytes.size());
  }

  void import_state(std::span<const std::byte> bytes, Buffer& buffer) override {
    require_equal_bytes("import_state", bytes.size(), buffer.bytes());
    std::memcpy(contents<std::byte>(buffer), bytes.data(), bytes.size());
  }

  // Raise the number with any change to the layout of pages or of recurrent state.
  std::string state_format() const override { return fmt::format("CPU 1, panels of {}", kernels_.panel_rows); }
  std::string first_state_format() const override { return fmt::format("CPU 1 {}", kernels_.name); }

  Tensor write(std::span<const float> values, int columns) override {
    check_write(values, columns);
    Tensor x = workspace_.tensor(static_cast<int>(values.size() / columns), columns);
    std::copy(values.begin(), values.end(), row_of(x, 0));
    return x;
  }

  void wait(const Tensor& /*wanted*/) override {}
  Tensor candidates(const Tensor& /*logits*/) override { return {}; }

  void read(const Tensor& x, std::span<float> values) override {
    check_read(x, values);
    for_each_piece(x, 1, [&](int row, int column, int count) {
      std::copy_n(row_of(x, row) + column, count, &values[static_cast<size_t>(row) * x.columns + column]);
    });
  }

  Tensor load_row(const Buffer& state, size_t first, int count) override {
    check_row_of_state("load_row", state, first, count);
    return write(std::span(contents<float>(state) + first, count), count);
  }

  void save_row(const Tensor& x, Buffer& state, size_t first) override {
    require_shape("save_row", x, 1, x.columns);
    check_row_of_state("save_row", state, first, x.columns);
    std::copy_n(row_of(x, 0), x.columns, contents<float>(state) + first);
  }

  Tensor embed(const Table& table, std::span<const int32_t> tokens, float scale) override {
    const auto& mapped = static_cast<const MappedTable&>(table);
    mapped.require_rows(tokens);
    Tensor x = workspace_.tensor(static_cast<int>(tokens.size()), table.columns);
    for_each_row(x, [&](int row) { mapped.look_up(tokens[row], scale, row_of(x, row)); });
    return x;
  }

  Tensor select_rows(const Tensor& x, std::span<const int> rows) override {
    check_select_rows(x, rows);
    Tensor selected = workspace_.tensor(static_cast<int>(rows.size()), x.columns);
    for_each_row(selected, [&](int row) { std::copy_n(row_of(x, rows[row]), x.columns, row_of(selected, row)); });
    return selected;
  }

  Tensor norm(const Tensor& x, const Norm& norm) override {
    require_norm("norm", norm, x.columns);
    Tensor normed = workspace_.tensor(x.rows, x.columns);
    for_each_row(x,
                 [&](int row) { workspace_.normalise(row_of(x, row), x.columns, norm, nullptr, row_of(normed, row)); });
    return normed;
  }

  void add(const Tensor& x, const Tensor& y) override {
    require_shape("add", y, x.rows, x.columns);
    for_each_row(
        x, [&](int row) { kernels_.scale(row_of(y, row), 1, nullptr, row_of(x, row), x.columns, row_of(x, row)); });
  }

  void add_normed(const Tensor& x, const Tensor& y, const Norm& norm) override {
    require_shape("add_normed", y, x.rows, x.columns);
    require_norm("add_normed", norm, x.columns);
    for_each_row(
        x, [&](int row) { workspace_.normalise(row_of(y, row), x.columns, norm, row_of(x, row), row_of(x, row)); });
  }

  void scale(const Tensor& x, float factor) override {
    for_each_row(x,
                 [&](int row) { kernels_.scale(row_of(x, row), factor, nullptr, nullptr, x.columns, row_of(x, row)); });
  }

  void gate(const Tensor& x, const Tensor& gates, Activation activation) override {
    require_shape("gate", gates, x.rows, gates.columns == 1 ? 1 : x.columns);
    for_each_row(x, [&](int row) {
      float* values = row_of(x, row);
      if (gates.columns == 1) {
        float factor = 0;
        kernels_.activate(row_of(gates, row), activation, nullptr, 1, &factor);
        kernels_.scale(values, factor, nullptr, nullptr, x.columns, values);
      } else {
        kernels_.activate(row_of(gates, row), activation, values, x.columns, values);
      }
    });
  }

  void activate(const Tensor& x, Activation activation) override {
    workspace_.for_each_row(x.rows, 4 * x.columns, [&](int row) {
      kernels_.activate(row_of(x, row), activation, nullptr, x.columns, row_of(x, row));
    });
  }

  Tensor clamp(const Tensor& x, float least, float most) override {
    Tensor clamped = workspace_.tensor(x.rows, x.columns);
    for_each_row(x, [&](int row) { kernels_.clamp(row_of(x, row), least, most, x.columns, row_of(clamped, row)); });
    return clamped;
  }

  Tensor centre(const Tensor& x) override {
    Tensor centred = workspace_.tensor(x.rows, x.columns);
    for_each_row(x, [&](int row) { kernels_.centre(row_of(x, row), x.columns, row_of(centred, row)); });
    return centred;
  }

  void soft_cap(const Tensor& x, float limit) override {
    for_each_piece(x, 2,
                   [&](int row, int column, int count) { kernels_.soft_cap(row_of(x, row) + column, limit, count); });
  }

  Tensor signed_root_of_sum(const Tensor& x, float factor) override {
    Tensor roots = workspace_.tensor(x.rows, 1);
    const std::vector<float> ones(x.columns, 1);
    for_each_row(x, [&](int row) {
      const float sum = factor * kernels_.dot(row_of(x, row), ones.data(), x.columns);
      *row_of(roots, row) = sum == 0 ? 0 : std::copysign(std::sqrt(std::max(std::abs(sum), 1e-6F)), sum);
    });
    return roots;
  }

  Tensor norm_streams(const Tensor& x, const Norm& norm, int streams) override {
    return cpu::norm_streams(workspace_, x, norm, streams);
  }

  Tensor mix_streams(const Tensor& x, const Tensor& gates, int streams) override {
    return cpu::mix_streams(workspace_, x, gates, streams);
  }

  void add_to_streams(const Tensor& x, const Tensor& y, const Tensor& factors) override {
    cpu::add_to_streams(workspace_, x, y, factors);
  }

  std::vector<Tensor> project(const Tensor& x, std::span<const Matrix* const> matrices) override {
    return cpu::project(workspace_, {x, dense_groups(x)}, matrices);
  }

  Tensor multiply_ranges(const Tensor& x, const Matrix& matrix, std::span<const RowRange> ranges) override {
    return cpu::multiply_ranges(workspace_, x, matrix, ranges);
  }

  Tensor feed_forward(const Tensor& x, const FeedForward& weights) override {
    return cpu::feed_forward(workspace_, {x, dense_groups(x)}, weights);
  }

  Tensor experts(const Tensor& x, const Tensor& router_logits, const FeedForward& weights,
                 const RoutingOptions& options) override {
    return cpu::experts(workspace_, reader_, x, router_logits, weights, options);
  }

  Tensor rotation(const Tensor& frequencies, std::span<const RowPlace> places) override {
    require_shape("rotation", frequencies, 1, frequencies.columns);
    const int count = frequencies.columns;
    Tensor table = workspace_.tensor(static_cast<int>(places.size()), 2 * count);
    workspace_.for_each_row(table.rows, 64 * count, [&](int row) {
      for (int i = 0; i < count; ++i) {
        // Rounded to float32, as the models were trained.
        const float angle = static_cast<float>(places[row].position) * row_of(frequencies, 0)[i];
        row_of(table, row)[i] = std::cos(angle);
        row_of(table, row)[count + i] = std::sin(angle);
      }
    });
    return table;
  }

  void rotate(const Tensor& x, const Tensor& rotation, const RotaryPairs& pairs) override {
    check_rotate(x, rotation, pairs);
    const int count = rotation.columns / 2;
    for_each_row(x, [&](int row) {
      const float* cosines = row_of(rotation, row);
      const float* sines = cosines + count;
      for (float* head = row_of(x, row); head < row_of(x, row) + x.columns; head += pairs.head_size) {
        if (pairs.distance == 1) {
          rotate_adjacent(head, cosines, sines, count);
        } else {
          kernels_.rotate(head, head + pairs.distance, cosines, sines, count);
        }
      }
    });
  }

  void store(const Tensor& keys, const Tensor& values, const CacheView& cache,
             std::span<const RowPlace> places) override {
    cpu::store(workspace_, keys, values, cache, places);
  }

  Tensor attention(const Tensor& queries, const CacheView& cache, std::span<const RowPlace> places,
                   const AttentionOptions& options) override {
    return cpu::attention(workspace_, queries, cache, places, options);
  }

  void store_block_keys(const Tensor& keys, const CacheView& cache, std::span<const RowPlace> places) override {
    cpu::store_block_keys(keys, cache, places);
  }

  Tensor choose_blocks(const Tensor& queries, const CacheView& cache, std::span<const RowPlace> places,
                       const BlockBudget& budget) override {
    return cpu::choose_blocks(workspace_, queries, cache, places, budget);
  }

  Tensor delta_net(const DeltaNetInputs& inputs, const DeltaNetWeights& weights, const RecurrentView& state) override {
    return cpu::delta_net(workspace_, inputs, weights, state);
  }

 private:
  template <typename Work>
  void for_each_row(const Tensor& x, const Work& work) {
    workspace_.for_each_row(x.rows, x.columns, work);
  }

  // Calls `work(row, column, count)`. A single row of logits is long enough to share.
  template <typename Work>
  void for_each_piece(const Tensor& x, int cost, const Work& work) {
    constexpr int kPiece = 8192;
    const int pieces = divide_up(x.columns, kPiece);
    workspace_.for_each_row(x.rows * pieces, cost * std::min(kPiece, x.columns), [&](int piece) {
      const int column = piece % pieces * kPiece;
      work(piece / pieces, column, std::min(kPiece, x.columns - column));
    });
  }

  Tensor new_tensor(int rows, int columns) override { return workspace_.tensor(rows, columns); }

  void assign(const Tensor& to, const Tensor& from) override {
    for_each_row(to, [&](int row) { std::copy_n(row_of(from, row), to.columns, row_of(to, row)); });
  }

  static std::vector<RowGroup> dense_groups(const Tensor& x) {
    std::vector<RowGroup> groups;
    append_groups({.matrix = 0, .first = 0, .count = x.rows}, groups);
    return groups;
  }

  static void rotate_adjacent(float* pair, const float* cosines, const float* sines, int count) {
    for (int i = 0; i < count; ++i, pair += 2) {
      const float first = pair[0];
      pair[0] = first * cosines[i] - pair[1] * sines[i];
      pair[1] = pair[1] * cosines[i] + first * sines[i];
    }
  }

  const Kernels& kernels_;
  std::string name_;
  Workspace workspace_;
  WeightArena arena_;
  ExpertReader reader_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> make_cpu_backend(int threads) {
  return make_cpu_backend(std::make_shared<ThreadPool>(threads));
}

std::unique_ptr<Backend> make_cpu_backend(std::shared_ptr<ThreadPool> threads) {
  const cpu::ChosenKernels& best = cpu::best_kernels();
  return std::make_unique<cpu::CpuBackend>(std::move(threads), best.kernels, best.description);
}

std::unique_ptr<Backend> make_cpu_backend(int threads, const cpu::Kernels& kernels) {
  return std::make_unique<cpu::CpuBackend>(std::make_shared<ThreadPool>(threads), kernels, kernels.name);
}

}  // namespace weir

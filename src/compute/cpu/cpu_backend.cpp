#include "compute/cpu/cpu_backend.h"

#include <cmath>
#include <cstring>

#include "base/mapped_file.h"
#include "compute/cpu/operations.h"
#include "compute/cpu/panel_matrix.h"
#include "compute/cpu/products.h"

namespace weir {
namespace cpu {
namespace {

// An embedding table is read a row a token, so it stays where it lies, and is never resident for long.
struct SourceTable final : Table {
  explicit SourceTable(const WeightData& data) : Table(data), source(data) {}
  WeightData source;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(int threads, const Kernels& kernels) : kernels_(kernels), workspace_(kernels, threads) {}

  std::string description() const override {
    const int threads = workspace_.threads.size();
    return fmt::format("CPU ({}, {} thread{})", kernels_.name, threads, threads == 1 ? "" : "s");
  }

  std::unique_ptr<Matrix> load_matrix(const WeightData& data, const MatrixOptions& options) override {
    return std::make_unique<PanelMatrix>(workspace_, arena_, data, options);
  }

  std::unique_ptr<Table> load_table(const WeightData& data) override {
    if (data.matrices.size() != 1) throw Error("load_table: a table is 1 matrix, not {}", data.matrices.size());
    return std::make_unique<SourceTable>(data);
  }

  std::shared_ptr<Buffer> allocate(size_t bytes) override { return std::make_shared<HostBuffer>(bytes); }

  void clear(Buffer& buffer) override { std::memset(contents<std::byte>(buffer), 0, buffer.bytes()); }

  void copy(const Buffer& from, Buffer& to) override {
    if (from.bytes() != to.bytes()) throw Error("copy: from {} bytes to {}", from.bytes(), to.bytes());
    std::memcpy(contents<std::byte>(to), contents<std::byte>(from), from.bytes());
  }

  void export_state(const Buffer& buffer, std::span<std::byte> bytes) const override {
    if (buffer.bytes() != bytes.size()) throw Error("export_state: from {} bytes to {}", buffer.bytes(), bytes.size());
    std::memcpy(bytes.data(), contents<std::byte>(buffer), bytes.size());
  }

  void import_state(std::span<const std::byte> bytes, Buffer& buffer) override {
    if (buffer.bytes() != bytes.size()) throw Error("import_state: from {} bytes to {}", bytes.size(), buffer.bytes());
    std::memcpy(contents<std::byte>(buffer), bytes.data(), bytes.size());
  }

  // Raise the number with any change to the layout of pages or of recurrent state.
  std::string state_format() const override { return fmt::format("CPU 1 {}", kernels_.name); }

  Tensor write(std::span<const float> values, int columns) override {
    if (columns <= 0 || values.size() % columns != 0)
      throw Error("write: {} values do not make rows of {}", values.size(), columns);
    Tensor x = workspace_.tensor(static_cast<int>(values.size() / columns), columns);
    std::copy(values.begin(), values.end(), row_of(x, 0));
    return x;
  }

  void read(const Tensor& x, std::span<float> values) override {
    if (values.size() != static_cast<size_t>(x.rows) * x.columns)
      throw Error("read: [{}, {}] is not {} values", x.rows, x.columns, values.size());
    for_each_row(
        x, [&](int row) { std::copy_n(row_of(x, row), x.columns, &values[static_cast<size_t>(row) * x.columns]); });
  }

  Tensor load_row(const Buffer& state) override {
    const size_t count = state.bytes() / sizeof(float);
    return write({contents<float>(state), count}, static_cast<int>(count));
  }

  void save_row(const Tensor& x, Buffer& state) override {
    require_shape("save_row", x, 1, static_cast<int>(state.bytes() / sizeof(float)));
    std::copy_n(row_of(x, 0), x.columns, contents<float>(state));
  }

  Tensor embed(const Table& table, std::span<const int32_t> tokens, float scale) override {
    for (const int32_t token : tokens)
      if (token < 0 || token >= table.rows) throw Error("embed: there is no row {} among {}", token, table.rows);
    const WeightData& source = static_cast<const SourceTable&>(table).source;
    const size_t stride = row_bytes(source.type, table.columns);
    Tensor x = workspace_.tensor(static_cast<int>(tokens.size()), table.columns);
    for_each_row(x, [&](int row) {
      const std::span<float> values(row_of(x, row), x.columns);
      const std::span stored(source.matrices[0] + tokens[row] * stride, stride);
      dequantise(source.type, stored.data(), values);
      if (source.mapped) release_mapped_pages(stored);
      kernels_.scale(values.data(), scale, nullptr, nullptr, x.columns, values.data());
    });
    return x;
  }

  Tensor select_rows(const Tensor& x, std::span<const int> rows) override {
    for (const int row : rows)
      if (row < 0 || row >= x.rows) throw Error("select_rows: there is no row {} among {}", row, x.rows);
    Tensor selected = workspace_.tensor(static_cast<int>(rows.size()), x.columns);
    for_each_row(selected, [&](int row) { std::copy_n(row_of(x, rows[row]), x.columns, row_of(selected, row)); });
    return selected;
  }

  Tensor join_rows(std::span<const Tensor> parts) override {
    if (parts.empty()) throw Error("join_rows: there are no parts");
    int rows = 0;
    for (const Tensor& part : parts) {
      require_shape("join_rows", part, part.rows, parts.front().columns);
      rows += part.rows;
    }
    Tensor joined = workspace_.tensor(rows, parts.front().columns);
    int first = 0;
    for (const Tensor& part : parts) {
      assign(joined.slice_rows(first, part.rows), part);
      first += part.rows;
    }
    return joined;
  }

  Tensor join_columns(const Tensor& left, const Tensor& right) override {
    require_shape("join_columns", right, left.rows, right.columns);
    Tensor joined = workspace_.tensor(left.rows, left.columns + right.columns);
    assign(joined.slice_columns(0, left.columns), left);
    assign(joined.slice_columns(left.columns, right.columns), right);
    return joined;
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

  void soft_cap(const Tensor& x, float limit) override {
    // A single row of logits is long enough to share.
    constexpr int kPiece = 8192;
    const int pieces = divide_up(x.columns, kPiece);
    workspace_.for_each_row(x.rows * pieces, 2 * std::min(kPiece, x.columns), [&](int piece) {
      const int column = piece % pieces * kPiece;
      kernels_.soft_cap(row_of(x, piece / pieces) + column, limit, std::min(kPiece, x.columns - column));
    });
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
    return cpu::experts(workspace_, x, router_logits, weights, options);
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
    const int count = rotation.columns / 2;
    const bool adjacent = pairs.distance == 1;
    require_shape("rotate", rotation, x.rows, 2 * count);
    if (pairs.head_size <= 0 || x.columns % pairs.head_size != 0 || (!adjacent && pairs.distance < count) ||
        (adjacent ? 2 * count : pairs.distance + count) > pairs.head_size) {
      throw Error("rotate: {} pairs at distance {} do not fit heads of {} in rows of {}", count, pairs.distance,
                  pairs.head_size, x.columns);
    }
    for_each_row(x, [&](int row) {
      const float* cosines = row_of(rotation, row);
      const float* sines = cosines + count;
      for (float* head = row_of(x, row); head < row_of(x, row) + x.columns; head += pairs.head_size) {
        if (adjacent) {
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

  Tensor delta_net(const DeltaNetInputs& inputs, const DeltaNetWeights& weights, const RecurrentView& state) override {
    return cpu::delta_net(workspace_, inputs, weights, state);
  }

 private:
  template <typename Work>
  void for_each_row(const Tensor& x, const Work& work) {
    workspace_.for_each_row(x.rows, x.columns, work);
  }

  void assign(const Tensor& to, const Tensor& from) {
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
  Workspace workspace_;
  WeightArena arena_;
};

}  // namespace
}  // namespace cpu

std::unique_ptr<Backend> make_cpu_backend(int threads) {
  return make_cpu_backend(threads, *cpu::supported_kernels().front());
}

std::unique_ptr<Backend> make_cpu_backend(int threads, const cpu::Kernels& kernels) {
  return std::make_unique<cpu::CpuBackend>(threads, kernels);
}

}  // namespace weir

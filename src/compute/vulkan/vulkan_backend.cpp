#include "compute/vulkan/vulkan_backend.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "compute/checks.h"
#include "compute/mapped_table.h"
#include "compute/vulkan/device_matrix.h"
#include "compute/vulkan/host_products.h"
#include "compute/vulkan/operations.h"

namespace weir {
namespace vulkan {
namespace {

bool is_on_host(const Matrix& matrix) { return dynamic_cast<const DeviceMatrix*>(&matrix) == nullptr; }

bool is_on_host(const FeedForward& weights) {
  if (is_on_host(*weights.gate) != is_on_host(*weights.up) || is_on_host(*weights.up) != is_on_host(*weights.down))
    throw Error("feed_forward: the matrices are on different devices");
  return is_on_host(*weights.up);
}

class VulkanBackend final : public GpuBackend {
 public:
  VulkanBackend(const Gpu& gpu, std::unique_ptr<Backend> host, const std::filesystem::path& pipeline_folder)
      : workspace_(gpu, pipeline_folder),
        attention_memory_(make_attention_memory(workspace_)),
        host_(std::move(host)) {}

  ThreadPool& threads() override { return host_->threads(); }
  std::string description() const override { return workspace_.gpu().description(); }
  GpuTally tally() const override { return workspace_.tally(); }

  GpuLimits measure_limits() override { return vulkan::measure_limits(workspace_); }
  void rehearse(Rehearsal rehearsal) override { workspace_.rehearsal = rehearsal; }
  void stream_from(std::optional<double> threshold) override { host_products_.streaming_threshold = threshold; }

  void test_subgroups() override {
    constexpr int kThreads = 64;
    const int lanes = workspace_.gpu().subgroup_size;
    std::vector<float> sums(kThreads);
    std::iota(sums.begin(), sums.end(), 0);
    const Tensor x = write(sums, kThreads);
    workspace_.dispatch(Shader::count_lanes, {}, address_of(x), {}, {.writes = {x.buffer.get()}}, {});
    read(x, sums);
    for (int thread = 0; thread < kThreads; ++thread) {
      const int first = thread / lanes * lanes;
      if (2 * sums[thread] != static_cast<float>(lanes * (2 * first + lanes - 1)))
        throw Error("it fails the self-test of subgroups: they are not {} consecutive threads", lanes);
    }
  }

  std::unique_ptr<Matrix> load_matrix(const WeightData& data, const MatrixOptions& options) override {
    if (options.on_host) return host_->load_matrix(data, options);
    check_load_matrix(data, options.type);
    return std::make_unique<DeviceMatrix>(workspace_, threads(), data, options);
  }

  std::unique_ptr<Table> load_table(const WeightData& data) override { return std::make_unique<MappedTable>(data); }

  std::shared_ptr<Buffer> allocate(size_t bytes) override { return workspace_.allocate(bytes); }
  void release_idle() override { workspace_.release_idle(); }
  void clear(Buffer& buffer) override { workspace_.clear(buffer); }

  void copy(const Buffer& from, Buffer& to) override {
    require_equal_bytes("copy", from.bytes(), to.bytes());
    workspace_.copy(from, to, from.bytes());
  }

  void export_state(const Buffer& buffer, std::span<std::byte> bytes) const override {
    require_equal_bytes("export_state", buffer.bytes(), bytes.size());
    workspace_.download(buffer, bytes);
  }

  void import_state(std::span<const std::byte> bytes, Buffer& buffer) override {
    require_equal_bytes("import_state", bytes.size(), buffer.bytes());
    workspace_.upload(bytes, buffer);
  }

  // Raise the number with any change to the layout of pages or of recurrent state.
  std::string state_format() const override { return "Vulkan 1"; }

  Tensor write(std::span<const float> values, int columns) override {
    check_write(values, columns);
    Tensor x = workspace_.tensor(static_cast<int>(values.size() / columns), columns);
    workspace_.upload(std::as_bytes(values), *x.buffer);
    return x;
  }

  void wait(const Tensor& wanted) override { workspace_.wait(wanted); }

  void read(const Tensor& x, std::span<float> values) override {
    check_read(x, values);
    workspace_.read(x, values);
  }

  Tensor candidates(const Tensor& logits) override { return vulkan::candidates(workspace_, logits); }

  Tensor load_row(const Buffer& state, size_t first, int count) override {
    check_row_of_state("load_row", state, first, count);
    Tensor x = workspace_.tensor(1, count);
    workspace_.copy({state, sizeof(float) * first}, *x.buffer, sizeof(float) * count);
    return x;
  }

  void save_row(const Tensor& x, Buffer& state, size_t first) override {
    require_shape("save_row", x, 1, x.columns);
    check_row_of_state("save_row", state, first, x.columns);
    workspace_.copy({*x.buffer, sizeof(float) * x.offset}, {state, sizeof(float) * first}, sizeof(float) * x.columns);
  }

  Tensor embed(const Table& table, std::span<const int32_t> tokens, float scale) override {
    const auto& mapped = static_cast<const MappedTable&>(table);
    mapped.require_rows(tokens);
    std::vector<float> values(tokens.size() * table.columns);
    threads().run(static_cast<int>(tokens.size()), [&](int row, int /*thread*/) {
      mapped.look_up(tokens[row], scale, &values[static_cast<size_t>(row) * table.columns]);
    });
    return write(values, table.columns);
  }

  Tensor select_rows(const Tensor& x, std::span<const int> rows) override {
    check_select_rows(x, rows);
    Tensor selected = workspace_.tensor(static_cast<int>(rows.size()), x.columns);
    const Address table = workspace_.table(std::vector(rows.begin(), rows.end()));
    workspace_.add_step({RowOperation::copy, 1, selected, x, {}, {.table = table}});
    return selected;
  }

  Tensor norm(const Tensor& x, const Norm& norm) override {
    require_norm("norm", norm, x.columns);
    Tensor normed = workspace_.tensor(x.rows, x.columns);
    workspace_.add_step(norm_step(normed, x, norm));
    return normed;
  }

  void add(const Tensor& x, const Tensor& y) override {
    require_shape("add", y, x.rows, x.columns);
    workspace_.add_step({RowOperation::add, 0, x, y});
  }

  void add_normed(const Tensor& x, const Tensor& y, const Norm& norm) override {
    require_shape("add_normed", y, x.rows, x.columns);
    require_norm("add_normed", norm, x.columns);
    workspace_.add_step(norm_step(x, y, norm, true));
  }

  void scale(const Tensor& x, float factor) override {
    workspace_.add_step({.operation = RowOperation::scale, .target = x, .arguments = {.factor = factor}});
  }

  void gate(const Tensor& x, const Tensor& gates, Activation activation) override {
    require_shape("gate", gates, x.rows, gates.columns == 1 ? 1 : x.columns);
    workspace_.add_step(gate_step(x, gates, activation));
  }

  void activate(const Tensor& x, Activation activation) override {
    workspace_.add_step({RowOperation::activate, static_cast<int>(activation), x});
  }

  Tensor clamp(const Tensor& x, float least, float most) override {
    Tensor clamped = workspace_.tensor(x.rows, x.columns);
    workspace_.add_step(
        {RowOperation::clamp, 0, clamped, x, {}, {.distance = std::bit_cast<int>(most), .factor = least}});
    return clamped;
  }

  Tensor centre(const Tensor& x) override {
    Tensor centred = workspace_.tensor(x.rows, x.columns);
    workspace_.add_step({RowOperation::centre, 0, centred, x});
    return centred;
  }

  void soft_cap(const Tensor& x, float limit) override {
    workspace_.add_step({.operation = RowOperation::soft_cap, .target = x, .arguments = {.factor = limit}});
  }

  Tensor signed_root_of_sum(const Tensor& x, float factor) override {
    Tensor roots = workspace_.tensor(x.rows, 1);
    workspace_.add_step({RowOperation::signed_root, 0, roots, x, {}, {.factor = factor}});
    return roots;
  }

  std::vector<Tensor> project(const Tensor& x, std::span<const Matrix* const> matrices) override {
    std::vector<const Matrix*> placed[2];  // here, and on the host
    for (const Matrix* matrix : matrices) placed[is_on_host(*matrix) ? 1 : 0].push_back(matrix);
    std::vector<Tensor> outputs = vulkan::project(workspace_, x, placed[0]);
    if (placed[1].empty()) return outputs;
    const std::vector<Tensor> others = host_products_.project(x, placed[1]);
    auto other = others.begin();
    for (int index = 0; index < std::ssize(matrices); ++index)
      if (is_on_host(*matrices[index])) outputs.insert(outputs.begin() + index, *other++);
    return outputs;
  }

  Tensor multiply_ranges(const Tensor& x, const Matrix& matrix, std::span<const RowRange> ranges) override {
    if (check_multiply_ranges(x, matrix, ranges) == 0) return workspace_.tensor(x.rows, 0);
    if (is_on_host(matrix)) return host_products_.multiply_ranges(x, matrix, ranges);
    return vulkan::multiply_ranges(workspace_, x, matrix, ranges);
  }

  Tensor feed_forward(const Tensor& x, const FeedForward& weights) override {
    check_feed_forward(weights);
    if (is_on_host(weights)) return host_products_.feed_forward(x, weights);
    return vulkan::feed_forward(workspace_, x, weights);
  }

  Tensor experts(const Tensor& x, const Tensor& router_logits, const FeedForward& weights,
                 const RoutingOptions& options) override {
    check_experts(x, router_logits, weights, options);
    check_feed_forward(weights);
    if (is_on_host(weights)) return host_products_.experts(x, router_logits, weights, options);
    return vulkan::experts(workspace_, x, router_logits, weights, options);
  }

  Tensor rotation(const Tensor& frequencies, std::span<const RowPlace> places) override {
    require_shape("rotation", frequencies, 1, frequencies.columns);
    Tensor turns = workspace_.tensor(static_cast<int>(places.size()), 2 * frequencies.columns);
    std::vector<int> positions(places.size());
    std::transform(places.begin(), places.end(), positions.begin(), [](const RowPlace& at) { return at.position; });
    const StepArguments arguments{.table = workspace_.table(positions), .count = frequencies.columns};
    workspace_.add_step({RowOperation::rotation, 0, turns, {}, frequencies, arguments});
    return turns;
  }

  void rotate(const Tensor& x, const Tensor& rotation, const RotaryPairs& pairs) override {
    check_rotate(x, rotation, pairs);
    const Tensor compact = workspace_.compact(x);
    workspace_.add_step(
        {RowOperation::rotate,
         0,
         compact.with_columns(pairs.head_size),
         rotation,
         {},
         {.count = rotation.columns / 2, .distance = pairs.distance, .group_rows = x.columns / pairs.head_size}});
    if (compact.buffer != x.buffer) assign(x, compact);
  }

  void store(const Tensor& keys, const Tensor& values, const CacheView& cache,
             std::span<const RowPlace> places) override {
    check_store(keys, values, cache, places);
    vulkan::store(workspace_, attention_memory_.tables, keys, values, cache, places);
  }

  Tensor attention(const Tensor& queries, const CacheView& cache, std::span<const RowPlace> places,
                   const AttentionOptions& options) override {
    check_attention(queries, cache, places, options);
    return vulkan::attention(workspace_, attention_memory_, queries, cache, places, options);
  }

  void store_block_keys(const Tensor& keys, const CacheView& cache, std::span<const RowPlace> places) override {
    check_store_block_keys(keys, cache, places);
    vulkan::store_block_keys(workspace_, keys, cache, places);
  }

  Tensor choose_blocks(const Tensor& queries, const CacheView& cache, std::span<const RowPlace> places,
                       const BlockBudget& budget) override {
    check_choose_blocks(queries, cache, places, budget);
    return vulkan::choose_blocks(workspace_, queries, cache, places, budget);
  }

  Tensor delta_net(const DeltaNetInputs& inputs, const DeltaNetWeights& weights, const RecurrentView& state) override {
    check_delta_net(inputs, weights, state);
    return vulkan::delta_net(workspace_, inputs, weights, state);
  }

  Tensor new_tensor(int rows, int columns) override { return workspace_.tensor(rows, columns); }

  void assign(const Tensor& to, const Tensor& from) override { workspace_.add_step({RowOperation::copy, 0, to, from}); }

 private:
  mutable Workspace workspace_;
  AttentionMemory attention_memory_;
  std::unique_ptr<Backend> host_;
  HostProducts host_products_{workspace_, *this, *host_};
};

}  // namespace
}  // namespace vulkan

std::unique_ptr<GpuBackend> make_vulkan_backend(const Gpu& gpu, std::unique_ptr<Backend> host,
                                                const std::filesystem::path& pipeline_folder) {
  return std::make_unique<vulkan::VulkanBackend>(gpu, std::move(host), pipeline_folder);
}

}  // namespace weir

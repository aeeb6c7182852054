#include "compute/vulkan/vulkan_backend.h"

#include <algorithm>
#include <bit>

#include "compute/checks.h"
#include "compute/mapped_table.h"
#include "compute/vulkan/device_matrix.h"
#include "compute/vulkan/operations.h"

namespace weir {
namespace vulkan {
namespace {

bool is_on_host(const Matrix& matrix) { return dynamic_cast<const DeviceMatrix*>(&matrix) == nullptr; }

bool are_on_host(std::span<const Matrix* const> matrices) {
  const auto count = std::count_if(matrices.begin(), matrices.end(), [](auto* matrix) { return is_on_host(*matrix); });
  if (count > 0 && count < std::ssize(matrices)) throw Error("project: the matrices are on different devices");
  return count > 0;
}

bool is_on_host(const FeedForward& weights) {
  const Matrix* const matrices[]{weights.gate.get(), weights.up.get(), weights.down.get()};
  return are_on_host(matrices);
}

Tensor move_values(const Tensor& x, Backend& from, Backend& to) {
  std::vector<float> values(static_cast<size_t>(x.rows) * x.columns);
  from.read(x, values);
  return to.write(values, x.columns);
}

class VulkanBackend final : public GpuBackend {
 public:
  VulkanBackend(const Gpu& gpu, std::unique_ptr<Backend> host, const std::filesystem::path& pipeline_folder)
      : workspace_(gpu, pipeline_folder), cache_tables_(upload_cache_tables(workspace_)), host_(std::move(host)) {}

  ThreadPool& threads() override { return host_->threads(); }
  std::string description() const override { return workspace_.gpu().description(); }
  GpuTally tally() const override { return workspace_.tally(); }

  void test_subgroups() override {
    const Gpu& gpu = workspace_.gpu();
    // Unless a pipeline asks for full subgroups, a driver may leave lanes idle.
    if (!gpu.has_full_subgroups) return;
    std::vector<float> counts(64, 1);
    const Tensor x = write(counts, 64);
    workspace_.dispatch(Shader::count_lanes, {}, address_of(x), {}, {.writes = {x.buffer.get()}}, {});
    read(x, counts);
    for (const float count : counts) {
      if (count != static_cast<float>(gpu.subgroup_size))
        throw Error("it fails the self-test of subgroups: it claims {} lanes, and sums {}", gpu.subgroup_size, count);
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
  void clear(Buffer& buffer) override { workspace_.commands().clear(buffer); }

  void copy(const Buffer& from, Buffer& to) override {
    require_equal_bytes("copy", from.bytes(), to.bytes());
    workspace_.commands().copy(from, to, from.bytes());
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

  Tensor load_row(const Buffer& state, size_t first, int count) override {
    check_row_of_state("load_row", state, first, count);
    Tensor x = workspace_.tensor(1, count);
    workspace_.commands().copy({state, sizeof(float) * first}, *x.buffer, sizeof(float) * count);
    return x;
  }

  void save_row(const Tensor& x, Buffer& state, size_t first) override {
    require_shape("save_row", x, 1, x.columns);
    check_row_of_state("save_row", state, first, x.columns);
    workspace_.commands().copy({*x.buffer, sizeof(float) * x.offset}, {state, sizeof(float) * first},
                               sizeof(float) * x.columns);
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
    if (!are_on_host(matrices)) return vulkan::project(workspace_, x, matrices);
    std::vector<Tensor> outputs = host_->project(to_host(x), matrices);
    for (Tensor& output : outputs) output = from_host(output);
    return outputs;
  }

  Tensor multiply_ranges(const Tensor& x, const Matrix& matrix, std::span<const RowRange> ranges) override {
    if (check_multiply_ranges(x, matrix, ranges) == 0) return workspace_.tensor(x.rows, 0);
    if (is_on_host(matrix)) return from_host(host_->multiply_ranges(to_host(x), matrix, ranges));
    return vulkan::multiply_ranges(workspace_, x, matrix, ranges);
  }

  Tensor feed_forward(const Tensor& x, const FeedForward& weights) override {
    check_feed_forward(weights);
    if (is_on_host(weights)) return from_host(host_->feed_forward(to_host(x), weights));
    return vulkan::feed_forward(workspace_, x, weights);
  }

  Tensor experts(const Tensor& x, const Tensor& router_logits, const FeedForward& weights,
                 const RoutingOptions& options) override {
    check_experts(x, router_logits, weights, options);
    check_feed_forward(weights);
    if (!is_on_host(weights)) return vulkan::experts(workspace_, x, router_logits, weights, options);
    // Side by side, they all cross in one submission.
    const int count = router_logits.columns;
    Tensor joined = join_columns(x, router_logits);
    if (options.expert_scales && x.rows > 0)
      joined = join_columns(joined, select_rows(options.expert_scales, std::vector<int>(x.rows)));
    const Tensor all = to_host(joined);
    RoutingOptions routing{options.experts_used};
    if (all.columns > x.columns + count)
      routing.expert_scales = all.slice_columns(x.columns + count, count).slice_rows(0, 1);
    return from_host(
        host_->experts(all.slice_columns(0, x.columns), all.slice_columns(x.columns, count), weights, routing));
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
    vulkan::store(workspace_, cache_tables_, keys, values, cache, places);
  }

  Tensor attention(const Tensor& queries, const CacheView& cache, std::span<const RowPlace> places,
                   const AttentionOptions& options) override {
    check_attention(queries, cache, places, options);
    return vulkan::attention(workspace_, cache_tables_, queries, cache, places, options);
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

 private:
  Tensor new_tensor(int rows, int columns) override { return workspace_.tensor(rows, columns); }

  void assign(const Tensor& to, const Tensor& from) override { workspace_.add_step({RowOperation::copy, 0, to, from}); }

  Tensor to_host(const Tensor& x) { return move_values(x, *this, *host_); }
  Tensor from_host(const Tensor& x) { return move_values(x, *host_, *this); }

  mutable Workspace workspace_;
  Tensor cache_tables_;
  std::unique_ptr<Backend> host_;
};

}  // namespace
}  // namespace vulkan

std::unique_ptr<GpuBackend> make_vulkan_backend(const Gpu& gpu, std::unique_ptr<Backend> host,
                                                const std::filesystem::path& pipeline_folder) {
  return std::make_unique<vulkan::VulkanBackend>(gpu, std::move(host), pipeline_folder);
}

}  // namespace weir

// An operation runs where its matrices or its state are. One that has neither runs where the newer of its operands was
// written, so the residual stream follows the layers, and crosses once from each device to the next.

#include <fmt/format.h>

#include <unordered_map>

#include "compute/checks.h"
#include "compute/vulkan/split_memory.h"

namespace weir {
namespace vulkan {
namespace {

// One device, with the whole's tensors as its own.
struct Site {
  GpuBackend& ops;
  const SplitTensors& tensors;
  int device;

  Tensor in(const Tensor& x) const { return tensors.to_read(device, x); }
  Norm in(const Norm& norm) const { return {in(norm.weight), norm.epsilon}; }
  Tensor in_out(const Tensor& x) const { return tensors.to_write(device, x); }
  Tensor out(const Tensor& x) const { return tensors.adopt(device, x); }
};

class SplitBackend final : public GpuBackend {
 public:
  explicit SplitBackend(std::vector<std::unique_ptr<GpuBackend>> devices)
      : devices_(std::move(devices)), tensors_(devices_) {}

  ThreadPool& threads() override { return devices_.front()->threads(); }
  std::string state_format() const override { return devices_.front()->state_format(); }
  // The layers take turns, so no limits add up.
  GpuLimits measure_limits() override { return devices_.front()->measure_limits(); }

  std::string description() const override {
    std::vector<std::string> names;
    for (const auto& device : devices_) names.push_back(device->description());
    return fmt::format("{}", fmt::join(names, " and "));
  }

  GpuTally tally() const override {
    GpuTally sum;
    for (const auto& device : devices_) {
      const GpuTally own = device->tally();
      sum = {sum.submissions + own.submissions, sum.dispatches + own.dispatches, sum.copies + own.copies,
             sum.barriers + own.barriers,       sum.bytes + own.bytes,           sum.multiply_adds + own.multiply_adds};
    }
    return sum;
  }

  void test_subgroups() override {
    for (const auto& device : devices_) device->test_subgroups();
  }

  void rehearse(Rehearsal rehearsal) override {
    for (const auto& device : devices_) device->rehearse(rehearsal);
  }

  void stream_from(std::optional<double> threshold) override {
    for (const auto& device : devices_) device->stream_from(threshold);
  }

  void release_idle() override {
    for (const auto& device : devices_) device->release_idle();
  }

  std::unique_ptr<Matrix> load_matrix(const WeightData& data, const MatrixOptions& options) override {
    std::unique_ptr<Matrix> matrix = devices_.at(options.device)->load_matrix(data, options);
    matrix_devices_[matrix.get()] = options.device;
    return matrix;
  }

  std::unique_ptr<Table> load_table(const WeightData& data) override { return devices_.front()->load_table(data); }

  std::shared_ptr<Buffer> allocate(size_t bytes) override { return allocate_shares({&bytes, 1}); }

  std::shared_ptr<Buffer> allocate_shares(std::span<const size_t> bytes) override {
    return std::make_shared<SplitState>(devices_, bytes);
  }

  void clear(Buffer& buffer) override {
    for (const auto& share : split_state(buffer).shares) devices_[share.device]->clear(*share.buffer);
  }

  void copy(const Buffer& from, Buffer& to) override {
    require_equal_bytes("copy", from.bytes(), to.bytes());
    for (const auto& share : split_state(from).shares)
      devices_[share.device]->copy(*share.buffer, *split_state(to).share_at(share.first).buffer);
  }

  void export_state(const Buffer& buffer, std::span<std::byte> bytes) const override {
    require_equal_bytes("export_state", buffer.bytes(), bytes.size());
    for (const auto& share : split_state(buffer).shares)
      devices_[share.device]->export_state(*share.buffer, bytes.subspan(share.first, share.buffer->bytes()));
  }

  void import_state(std::span<const std::byte> bytes, Buffer& buffer) override {
    require_equal_bytes("import_state", bytes.size(), buffer.bytes());
    for (const auto& share : split_state(buffer).shares)
      devices_[share.device]->import_state(bytes.subspan(share.first, share.buffer->bytes()), *share.buffer);
  }

  Tensor write(std::span<const float> values, int columns) override {
    return at(0).out(devices_.front()->write(values, columns));
  }

  void wait(const Tensor& wanted) override {
    const Site site = beside(wanted);
    for (const auto& device : devices_) device->wait(device.get() == &site.ops ? site.in(wanted) : Tensor());
  }

  void read(const Tensor& x, std::span<float> values) override {
    const Site site = beside(x);
    site.ops.read(site.in(x), values);
  }

  Tensor candidates(const Tensor& logits) override {
    const Site site = beside(logits);
    return site.out(site.ops.candidates(site.in(logits)));
  }

  Tensor load_row(const Buffer& state, size_t first, int count) override {
    check_row_of_state("load_row", state, first, count);
    const SplitState::Share& share = split_state(state).share_at(sizeof(float) * first);
    const Site site = at(share.device);
    return site.out(site.ops.load_row(*share.buffer, first - share.first / sizeof(float), count));
  }

  void save_row(const Tensor& x, Buffer& state, size_t first) override {
    check_row_of_state("save_row", state, first, x.columns);
    const SplitState::Share& share = split_state(state).share_at(sizeof(float) * first);
    const Site site = at(share.device);
    site.ops.save_row(site.in(x), *share.buffer, first - share.first / sizeof(float));
  }

  Tensor embed(const Table& table, std::span<const int32_t> tokens, float scale) override {
    return at(0).out(devices_.front()->embed(table, tokens, scale));
  }

  Tensor select_rows(const Tensor& x, std::span<const int> rows) override {
    const Site site = beside(x);
    return site.out(site.ops.select_rows(site.in(x), rows));
  }

  Tensor norm(const Tensor& x, const Norm& norm) override {
    const Site site = beside(x);
    return site.out(site.ops.norm(site.in(x), site.in(norm)));
  }

  void add(const Tensor& x, const Tensor& y) override {
    const Site site = beside(y);
    site.ops.add(site.in_out(x), site.in(y));
  }

  void add_normed(const Tensor& x, const Tensor& y, const Norm& norm) override {
    const Site site = beside(y);
    site.ops.add_normed(site.in_out(x), site.in(y), site.in(norm));
  }

  void scale(const Tensor& x, float factor) override {
    const Site site = beside(x);
    site.ops.scale(site.in_out(x), factor);
  }

  // The gates may be weights, which were written on the first device.
  void gate(const Tensor& x, const Tensor& gates, Activation activation) override {
    const Site site = at(std::max(tensors_.home(x), tensors_.home(gates)));
    site.ops.gate(site.in_out(x), site.in(gates), activation);
  }

  void activate(const Tensor& x, Activation activation) override {
    const Site site = beside(x);
    site.ops.activate(site.in_out(x), activation);
  }

  Tensor clamp(const Tensor& x, float least, float most) override {
    const Site site = beside(x);
    return site.out(site.ops.clamp(site.in(x), least, most));
  }

  Tensor centre(const Tensor& x) override {
    const Site site = beside(x);
    return site.out(site.ops.centre(site.in(x)));
  }

  void soft_cap(const Tensor& x, float limit) override {
    const Site site = beside(x);
    site.ops.soft_cap(site.in_out(x), limit);
  }

  Tensor signed_root_of_sum(const Tensor& x, float factor) override {
    const Site site = beside(x);
    return site.out(site.ops.signed_root_of_sum(site.in(x), factor));
  }

  std::vector<Tensor> project(const Tensor& x, std::span<const Matrix* const> matrices) override {
    if (matrices.empty()) return {};
    const Site site = beside(*matrices.front());
    std::vector<Tensor> outputs = site.ops.project(site.in(x), matrices);
    for (Tensor& output : outputs) output = site.out(output);
    return outputs;
  }

  Tensor multiply_ranges(const Tensor& x, const Matrix& matrix, std::span<const RowRange> ranges) override {
    const Site site = beside(matrix);
    return site.out(site.ops.multiply_ranges(site.in(x), matrix, ranges));
  }

  Tensor feed_forward(const Tensor& x, const FeedForward& weights) override {
    check_feed_forward(weights);
    const Site site = beside(*weights.up);
    return site.out(site.ops.feed_forward(site.in(x), weights));
  }

  Tensor experts(const Tensor& x, const Tensor& router_logits, const FeedForward& weights,
                 const RoutingOptions& options) override {
    check_feed_forward(weights);
    const Site site = beside(*weights.up);
    return site.out(site.ops.experts(site.in(x), site.in(router_logits), weights,
                                     {options.experts_used, site.in(options.expert_scales)}));
  }

  Tensor rotation(const Tensor& frequencies, std::span<const RowPlace> places) override {
    const Site site = beside(frequencies);
    return site.out(site.ops.rotation(site.in(frequencies), places));
  }

  void rotate(const Tensor& x, const Tensor& rotation, const RotaryPairs& pairs) override {
    const Site site = beside(x);
    site.ops.rotate(site.in_out(x), site.in(rotation), pairs);
  }

  void store(const Tensor& keys, const Tensor& values, const CacheView& cache,
             std::span<const RowPlace> places) override {
    const LocalCache local(cache);
    const Site site = at(local.device);
    site.ops.store(site.in(keys), site.in(values), local.view, places);
  }

  Tensor attention(const Tensor& queries, const CacheView& cache, std::span<const RowPlace> places,
                   const AttentionOptions& options) override {
    const LocalCache local(cache);
    const Site site = at(local.device);
    AttentionOptions own = options;
    own.chosen = site.in(options.chosen);
    return site.out(site.ops.attention(site.in(queries), local.view, places, own));
  }

  void store_block_keys(const Tensor& keys, const CacheView& cache, std::span<const RowPlace> places) override {
    const LocalCache local(cache);
    const Site site = at(local.device);
    site.ops.store_block_keys(site.in(keys), local.view, places);
  }

  Tensor choose_blocks(const Tensor& queries, const CacheView& cache, std::span<const RowPlace> places,
                       const BlockBudget& budget) override {
    const LocalCache local(cache);
    const Site site = at(local.device);
    return site.out(site.ops.choose_blocks(site.in(queries), local.view, places, budget));
  }

  Tensor delta_net(const DeltaNetInputs& inputs, const DeltaNetWeights& weights, const RecurrentView& state) override {
    const LocalRecurrence local(state);
    const Site site = at(local.device);
    return site.out(site.ops.delta_net(
        {site.in(inputs.mixed), site.in(inputs.gate), site.in(inputs.decay), site.in(inputs.strength)},
        {site.in(weights.convolution), site.in(weights.decay_rate), site.in(weights.decay_bias),
         site.in(weights.output_norm), weights.tiled_heads, weights.gate},
        local.view));
  }

  Tensor new_tensor(int rows, int columns) override { return tensors_.unplaced(rows, columns); }

  void assign(const Tensor& to, const Tensor& from) override {
    const Site site = beside(from);
    site.ops.assign(site.in_out(to), site.in(from));
  }

 private:
  Site at(int device) const { return {*devices_[device], tensors_, device}; }
  Site beside(const Tensor& x) const { return at(tensors_.home(x)); }
  Site beside(const Matrix& matrix) const { return at(matrix_devices_.at(&matrix)); }

  std::vector<std::unique_ptr<GpuBackend>> devices_;
  SplitTensors tensors_;
  std::unordered_map<const Matrix*, int> matrix_devices_;
};

}  // namespace
}  // namespace vulkan

std::unique_ptr<GpuBackend> make_split_backend(std::vector<std::unique_ptr<GpuBackend>> devices) {
  if (devices.size() == 1) return std::move(devices.front());
  return std::make_unique<vulkan::SplitBackend>(std::move(devices));
}

}  // namespace weir

#include "compute/kernel_timing.h"

#include <chrono>
#include <functional>

#include "compute/random_data.h"

namespace weir {
namespace {

// `prepare` gets ready for a number of runs, and `run` starts one of them. The number doubles until they outlast a
// round trip by far, which also wakes a GPU's clocks.
KernelRates time_runs(Backend& backend, KernelRates work, const std::function<void(int)>& prepare,
                      const std::function<void(int)>& run) {
  constexpr double kLeastSeconds = 0.03;
  const auto seconds_for = [&](int count) {
    prepare(count);
    backend.wait({});
    const auto start = std::chrono::steady_clock::now();
    for (int index = 0; index < count; ++index) run(index);
    backend.wait({});
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  seconds_for(1);  // compiles
  int count = 1;
  double seconds = seconds_for(count);
  while (seconds < kLeastSeconds) seconds = seconds_for(count *= 2);
  // Other programs can only lengthen it.
  const double rate = count / std::min(seconds, seconds_for(count));
  return {rate * work.bytes_per_second, rate * work.multiply_adds_per_second};
}

Tensor random_rows(Backend& backend, int rows, int columns) {
  return backend.write(random_values(static_cast<size_t>(rows) * columns, 1), columns);
}

std::shared_ptr<Buffer> zeros(Backend& backend, size_t bytes) {
  std::shared_ptr<Buffer> buffer = backend.allocate(bytes);
  backend.clear(*buffer);
  return buffer;
}

}  // namespace

KernelRates time_product(Backend& backend, const MatrixOptions& options, int tokens) {
  constexpr int kSize = 4096;
  constexpr size_t kMostBytes = 300'000'000;
  const WeightData data = random_weights(options.type, kSize, kSize, 1);
  const Tensor x = random_rows(backend, tokens, kSize);
  std::vector<std::unique_ptr<Matrix>> matrices;
  return time_runs(
      backend, {static_cast<double>(data.bytes()), 1.0 * tokens * kSize * kSize},
      [&](int count) {
        while (matrices.size() < std::min<size_t>(count, kMostBytes / data.bytes()))
          matrices.push_back(backend.load_matrix(data, options));
      },
      [&](int index) { backend.multiply(x, *matrices[index % matrices.size()]); });
}

KernelRates time_attention(Backend& backend, int tokens) {
  constexpr int kLength = 4096;
  constexpr int kHeads = 16;
  constexpr size_t kMostLayers = 16;
  const CacheLayout layout{4, 256};
  std::vector<RowPlace> places;
  for (int slot = kLength - tokens; slot < kLength; ++slot) places.push_back({0, slot});
  const Tensor queries = random_rows(backend, tokens, kHeads * layout.head_size);
  std::vector<std::shared_ptr<Buffer>> owned;
  std::vector<Buffer*> pages;
  for (int first = 0; first < kLength; first += kPageTokens)
    pages.push_back(owned.emplace_back(zeros(backend, kMostLayers * layout.page_bytes())).get());
  const PageTable table{0, pages};
  return time_runs(
      backend,
      {static_cast<double>(pages.size() * layout.page_bytes()), (2.0 * kLength - tokens) * tokens * queries.columns},
      [](int /*count*/) {},
      [&](int index) {
        backend.attention(queries, {layout, index % kMostLayers * layout.page_bytes(), {&table, 1}}, places, {});
      });
}

KernelRates time_delta_net(Backend& backend, int tokens) {
  constexpr size_t kLayers = 64;
  const RecurrentLayout layout{16, 32, 128, 128, 4};
  const int heads = layout.value_heads;
  const int values = heads * layout.value_size;
  const DeltaNetWeights weights{random_rows(backend, layout.taps, layout.channels()),
                                backend.write(std::vector(heads, -0.2F), heads), random_rows(backend, 1, heads),
                                Norm{.epsilon = 1e-6F}};
  const DeltaNetInputs inputs{random_rows(backend, tokens, layout.channels()), random_rows(backend, tokens, values),
                              random_rows(backend, tokens, heads), random_rows(backend, tokens, heads)};
  const std::shared_ptr<Buffer> states[]{zeros(backend, kLayers * layout.bytes()),
                                         zeros(backend, kLayers * layout.bytes())};
  const RecurrentRun run{tokens, states[0].get(), states[1].get()};
  return time_runs(
      backend, {2.0 * static_cast<double>(layout.bytes()), 4.0 * tokens * values * layout.key_size},
      [](int /*count*/) {},
      [&](int index) {
        backend.delta_net(inputs, weights, {layout, index % kLayers * layout.bytes(), {&run, 1}});
      });
}

}  // namespace weir

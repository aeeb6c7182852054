#include "compute/self_test.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "compute/panel_layout.h"
#include "compute/random_data.h"

namespace weir {
namespace {

Tensor random_tensor(Backend& ops, int rows, int columns, unsigned seed) {
  return ops.write(random_values(static_cast<size_t>(rows) * columns, seed), columns);
}

Tensor compute_rows(Backend& ops, int columns) {
  Tensor x = ops.norm(random_tensor(ops, 3, columns, 1), {random_tensor(ops, 1, columns, 2), 1e-6F});
  ops.gate(x, random_tensor(ops, 3, columns, 3), Activation::gelu);
  ops.add_normed(x, random_tensor(ops, 3, columns, 4), {.epsilon = 1e-6F});
  ops.soft_cap(x, 3);
  return x;
}

// A GPU's product of one row makes its input itself, and takes a gate along. Rounding may move a hidden value by a
// level.
Tensor compute_network(Backend& ops, WeightType type) {
  constexpr int kWidth = 256;
  const auto load = [&](unsigned seed) { return ops.load_matrix(random_weights(type, kWidth, kWidth, seed), {type}); };
  const Tensor x = random_tensor(ops, 1, kWidth, 4);
  ops.add(x, random_tensor(ops, 1, kWidth, 5));
  const Norm norm{ops.write(random_values(kWidth, 6, 0.05F), kWidth), 1e-6F};
  return ops.feed_forward(ops.norm(x, norm), {load(1), load(2), load(3), Activation::gelu});
}

// The best value of each class, and its token.
Tensor compute_candidates(Backend& ops) {
  constexpr int kClasses = 1024;
  const std::vector<float> logits = random_values(size_t{20} * kClasses, 1);
  if (const Tensor found = ops.candidates(ops.write(logits, static_cast<int>(logits.size())))) {
    const Tensor classes = found.with_columns(2 * kClassCandidates);
    Tensor best = ops.join_columns(classes.slice_columns(0, 1), classes.slice_columns(kClassCandidates, 1));
    ops.scale(best.slice_columns(1, 1), 1.0F / kClasses);
    return best;
  }
  std::vector<float> best(size_t{2} * kClasses, -std::numeric_limits<float>::infinity());
  for (size_t token = 0; token < logits.size(); ++token) {
    float* const own = &best[token % kClasses * 2];
    if (logits[token] > own[0])
      std::tie(own[0], own[1]) = std::pair(logits[token], static_cast<float>(token) / kClasses);
  }
  return ops.write(best, 2);
}

Tensor compute_rotation(Backend& ops) {
  const RowPlace places[]{{0, 1}, {0, 2533}, {0, 200'000}};
  Tensor x = random_tensor(ops, 3, 128, 1);
  ops.rotate(x, ops.rotation(random_tensor(ops, 1, 32, 2), places), {64, 32});
  return x;
}

// One row, a few, and tiles of both sizes.
Tensor compute_products(Backend& ops, const MatrixOptions& options) {
  constexpr int kColumns = 768;
  WeightData weights = random_weights(options.type, 20, kColumns, 1);
  weights.scales = {0.75F};
  const auto matrix = ops.load_matrix(weights, options);
  std::vector<Tensor> parts;
  for (const int rows : {1, 3, 13, 97})
    parts.push_back(ops.multiply(ops.write(exact_inputs(rows, kColumns), kColumns), *matrix));
  return ops.join_rows(parts);
}

Tensor compute_experts(Backend& ops) {
  constexpr int kWidth = 32;
  constexpr int kExperts = 6;
  const auto load = [&](unsigned seed) {
    return ops.load_matrix(random_weights(WeightType::f32, kWidth, kWidth, seed, kExperts), {WeightType::f32});
  };
  const FeedForward weights{load(1), load(2), load(3)};
  std::vector<Tensor> parts;
  for (const int rows : {1, 70})
    parts.push_back(
        ops.experts(random_tensor(ops, rows, kWidth, 4), random_tensor(ops, rows, kExperts, 5), weights, {2}));
  return ops.join_rows(parts);
}

Tensor compute_tower_rows(Backend& ops) {
  constexpr int kRows = 3;
  constexpr int kWidth = 768;
  Tensor x = ops.centre(ops.clamp(random_tensor(ops, kRows, kWidth, 1), -0.5F, 2));
  ops.gate(x, random_tensor(ops, 1, kWidth, 2).repeated(kRows), Activation::identity);
  ops.activate(x, Activation::gelu);
  return x;
}

// Across a page's edge and a segment's, in bundles of every width.
Tensor compute_attention(Backend& ops, const CacheLayout& layout) {
  constexpr int kFirst = 3 * kPageTokens;
  constexpr int kLength = 40;
  constexpr int kHeads = 16;
  const std::shared_ptr<Buffer> owned[]{ops.allocate(layout.page_bytes()), ops.allocate(layout.page_bytes())};
  Buffer* const pages[]{owned[0].get(), owned[1].get()};
  const PageTable table{kFirst / kPageTokens, pages};
  const CacheView cache{layout, 0, {&table, 1}};
  std::vector<RowPlace> places;
  for (int position = kFirst; position < kFirst + kLength; ++position) places.push_back({0, position});
  for (Buffer* page : pages) ops.clear(*page);
  const int size = layout.head_size;
  ops.store(random_tensor(ops, kLength, size, 1), random_tensor(ops, kLength, size, 2), cache, places);

  const AttentionOptions options{1 / std::sqrt(static_cast<float>(size)), kLength - 8};
  std::vector<Tensor> parts;
  const std::vector<RowPlace> lone_rows(kLength, places.back());
  for (const std::span<const RowPlace> own :
       {std::span(std::as_const(places)).last(1), std::span(lone_rows), std::span(std::as_const(places)).last(9)}) {
    const Tensor queries = random_tensor(ops, static_cast<int>(own.size()), kHeads * size, 3);
    parts.push_back(ops.attention(queries, cache, own, options).with_columns(size));
  }
  return ops.join_rows(parts);
}

// Eight of seventeen blocks, and a tail.
Tensor compute_sparse_attention(Backend& ops, const CacheLayout& layout) {
  constexpr int kLength = 70;
  std::vector<std::shared_ptr<Buffer>> owned;
  std::vector<Buffer*> pages;
  for (int first = 0; first < kLength; first += kPageTokens)
    ops.clear(*pages.emplace_back(owned.emplace_back(ops.allocate(layout.page_bytes())).get()));
  const PageTable table{0, pages};
  const CacheView cache{layout, 0, {&table, 1}};
  std::vector<RowPlace> places;
  std::vector<RowPlace> blocks;
  for (int slot = 0; slot < kLength; ++slot) {
    places.push_back({0, slot});
    if (slot % kBlockTokens == kBlockTokens - 1) blocks.push_back({0, slot});
  }
  const int size = layout.head_size;
  ops.store(random_tensor(ops, kLength, size, 1), random_tensor(ops, kLength, size, 2), cache, places);
  ops.store_block_keys(random_tensor(ops, kLength / kBlockTokens, layout.index_size, 3), cache, blocks);

  const std::span last = std::span(places).last(3);
  AttentionOptions options{.scale = 1 / std::sqrt(static_cast<float>(size)), .budget = {8}};
  options.chosen = ops.choose_blocks(random_tensor(ops, 3, 4 * layout.index_size, 4), cache, last, options.budget);
  Tensor attended = ops.attention(random_tensor(ops, 3, 8 * size, 5), cache, last, options);
  // The rest of what such a model needs.
  ops.gate(attended, ops.signed_root_of_sum(random_tensor(ops, 3, 1024, 6), 0.1F), Activation::sigmoid);
  return attended;
}

// The second step reads the state that the first one wrote.
Tensor compute_delta_net(Backend& ops, const RecurrentLayout& layout) {
  constexpr int kRows = 5;
  const int heads = layout.value_heads;
  const DeltaNetWeights weights{random_tensor(ops, layout.taps, layout.channels(), 1),
                                ops.write(std::vector(heads, -0.2F), heads),
                                random_tensor(ops, 1, heads, 2),
                                {random_tensor(ops, 1, layout.value_size, 3), 1e-6F}};
  const DeltaNetInputs inputs{random_tensor(ops, kRows, layout.channels(), 4),
                              random_tensor(ops, kRows, heads * layout.value_size, 5),
                              random_tensor(ops, kRows, heads, 6), random_tensor(ops, kRows, heads, 7)};
  const std::shared_ptr<Buffer> states[]{ops.allocate(layout.bytes()), ops.allocate(layout.bytes())};
  ops.clear(*states[0]);
  const RecurrentRun runs[]{{kRows, states[0].get(), states[1].get()}, {kRows, states[1].get(), states[0].get()}};
  ops.delta_net(inputs, weights, {layout, 0, {&runs[0], 1}});
  return ops.delta_net(inputs, weights, {layout, 0, {&runs[1], 1}});
}

std::vector<float> result_of(const KernelCheck& check, Backend& backend) {
  const Tensor result = check.compute(backend);
  std::vector<float> values(static_cast<size_t>(result.rows) * result.columns);
  backend.read(result, values);
  return values;
}

}  // namespace

KernelUse every_kernel() {
  KernelUse use{.experts = true, .towers = true, .recurrences = {{1, 2, 128, 128, 4}}};
  for (int type = 0; type < kWeightTypeCount; ++type) use.weight_types.insert(static_cast<WeightType>(type));
  use.compact_types = use.weight_types;
  for (int index = 0; index < kCacheTypeCount; ++index) {
    const auto type = static_cast<CacheType>(index);
    for (const int size : {64, 128, 256, 512}) use.caches.push_back({1, size, {type, type}});
  }
  use.caches.push_back({.heads = 1, .head_size = 256, .index_size = 128});
  return use;
}

double KernelCheck::deviation(Backend& tested, Backend& reference) const {
  const std::vector<float> found = result_of(*this, tested);
  const std::vector<float> expected = result_of(*this, reference);
  double error = 0;
  double energy = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    error += std::pow(found[i] - expected[i], 2);
    energy += std::pow(expected[i], 2);
  }
  return std::isfinite(error) ? std::sqrt(error / energy) : std::numeric_limits<double>::infinity();
}

std::vector<KernelCheck> kernel_checks(const KernelUse& use) {
  std::vector<KernelCheck> checks;
  const auto add = [&](KernelCheck check) {
    const auto is_same = [&](const KernelCheck& known) { return known.name == check.name; };
    if (std::none_of(checks.begin(), checks.end(), is_same)) checks.push_back(std::move(check));
  };
  for (const int columns : {256, 1536})
    add({fmt::format("norms and gates over {} values", columns),
         [=](Backend& ops) { return compute_rows(ops, columns); }});
  add({"rotary positions", compute_rotation});
  for (const bool compact : {false, true}) {
    for (const WeightType type : compact ? use.compact_types : use.weight_types) {
      const bool is_other_form = runs_compact(type, compact) != runs_compact(type, false);
      add({fmt::format("products with {}{} weights", is_other_form ? "compact " : "", describe(type).name),
           [=](Backend& ops) { return compute_products(ops, {.type = type, .compact = compact}); }});
    }
  }
  for (const std::set<WeightType>* types : {&use.weight_types, &use.compact_types}) {
    const auto type = std::ranges::find_if(*types, is_quantised);
    if (type != types->end())
      add({"a gated network", [type = *type](Backend& ops) { return compute_network(ops, type); }, 1e-2});
  }
  add({"candidates for sampling", compute_candidates});
  if (use.experts) add({"routing to experts", compute_experts});
  if (use.towers) add({"the operations of towers", compute_tower_rows});
  for (CacheLayout layout : use.caches) {
    layout.heads = 1;
    // A value at the edge between two levels may round either way. One lost block costs five times this.
    const double tolerance = layout.types == CacheTypes{} ? 1e-3 : 0.04;
    add({fmt::format("attention with {} keys and {} values in heads of {}", cache_format(layout.types.keys).name,
                     cache_format(layout.types.values).name, layout.head_size),
         [=](Backend& ops) { return compute_attention(ops, layout); }, tolerance});
    if (layout.index_size > 0)
      add({"sparse attention", [=](Backend& ops) { return compute_sparse_attention(ops, layout); }, tolerance});
  }
  for (const RecurrentLayout& whole : use.recurrences) {
    const RecurrentLayout layout{1, 2, whole.key_size, whole.value_size, whole.taps};
    add({fmt::format("DeltaNet with heads of {} by {}", layout.key_size, layout.value_size),
         [=](Backend& ops) { return compute_delta_net(ops, layout); }, 1e-3});
  }
  return checks;
}

void run_self_test(const KernelUse& use, Backend& tested, Backend& reference) {
  for (const KernelCheck& check : kernel_checks(use)) {
    const double deviation = check.deviation(tested, reference);
    if (deviation > check.tolerance)
      throw Error("it fails the self-test of {}, with an error of {:.1f}%", check.name, 100 * deviation);
  }
}

}  // namespace weir

// A workgroup attends to one stretch of positions, and a query's stretches are then merged. They start at fixed
// positions, so prefill and decode give the same bits.

#include <algorithm>
#include <bit>
#include <map>
#include <numbers>
#include <utility>

#include "base/arithmetic.h"
#include "compute/codebooks.h"
#include "compute/scrambling_signs.h"
#include "compute/vulkan/operations.h"

namespace weir::vulkan {
namespace {

constexpr int kSegmentTokens = 128;
// Of queries.
constexpr int kNarrowBundle = 2;
constexpr int kMiddleBundle = 8;
constexpr int kWideBundle = 32;
constexpr int kMostNarrowWorkgroups = 256;
constexpr int kCounters = 4096;
// Rows are taken in waves whose partial results fit in this.
constexpr size_t kWaveBytes = size_t{64} << 20;
constexpr size_t kMostWaveTasks = 1 << 16;

// As in cache_tables.glsl.
struct CacheTables {
  ScramblingSigns signs = kScramblingSigns;
  float levels[32]{};
};

bool has_codebook(CacheType type) { return type >= CacheType::turbo4; }

// For each row of a batch.
struct PagePlace {
  Address page;
  int slot;
  int padding = 0;
};

class Attention {
 public:
  Attention(Workspace& workspace, const AttentionMemory& memory, const CacheView& cache,
            const AttentionOptions& options, std::span<const RowPlace> places, const Tensor& queries)
      : workspace_(workspace),
        tables_(memory.tables),
        counters_(memory.counters),
        cache_(cache),
        options_(options),
        places_(places),
        head_size_(cache.layout.head_size),
        heads_(queries.columns / head_size_),
        sharing_(heads_ / cache.layout.heads),
        bundle_queries_(choose_bundle()),
        queries_(workspace.compact(queries)),
        output_(workspace.tensor(queries.rows, queries.columns)) {}

  Tensor run() {
    if (cache_.layout.types.keys != CacheType::f16) {
      const Tensor plain = std::exchange(queries_, workspace_.tensor(queries_.rows, queries_.columns));
      workspace_.add_step(
          {RowOperation::scramble, 0, queries_.with_columns(head_size_), plain.with_columns(head_size_), tables_});
    }
    const int most_rows = options_.chosen ? 1 : std::max(1, bundle_queries_ / sharing_);
    for (int first = 0, end = 0; first < queries_.rows; first = end) {
      end = first + 1;
      while (end < queries_.rows && end - first < most_rows && places_[end].follows(places_[end - 1]) &&
             growth(end - 1, end + 1) == growth(first, end + 1))
        ++end;
      add_bundle(first, end);
    }
    run_wave();
    return output_;
  }

 private:
  // As in attention.comp.
  struct Task {
    Address pages;
    int first_row;
    int rows;
    int slot;
    int last_seen;
    int first_segment;
    int end_segment;
    int growth;
    int first_partial;
    int first_of_tail = 0;
    int stretch = 0;
    int stretches = 0;
    int padding[3]{};
  };

  // Where a row's partial results are.
  struct Partials {
    int first;
    int stride;
    int count;
    int padding = 0;
  };

  struct Wave {
    int first_row = 0;
    std::vector<Task> tasks;
    std::vector<Partials> rows;
    int partials = 0;
    std::map<int, std::pair<int, int>> seen;  // by sequence: its first position, and its last
    double products = 0;                      // of a row's queries with a key
  };

  // Narrow bundles read the keys and values more often, which pays while they leave the GPU half empty.
  int choose_bundle() const {
    const int64_t factor = workspace_.rehearsal.row_factor;
    int longest_run = 1;
    int64_t segments = 0;
    for (int row = 0, run = 0; row < std::ssize(places_); ++row) {
      run = row > 0 && !options_.chosen && places_[row].follows(places_[row - 1]) ? run + 1 : 1;
      longest_run = std::max(longest_run, run);
      const int seen = options_.chosen ? options_.budget.slots_seen(places_[row])
                                       : places_[row].last_seen + 1 - options_.first_seen(places_[row].slot);
      segments += divide_up(seen, kSegmentTokens);
    }
    if (longest_run > 1 && factor * longest_run * sharing_ > 2 * kWideBundle)
      return workspace_.gpu().has_few_registers ? kWideBundle / 2 : kWideBundle;
    const bool has_room = factor * segments * heads_ / kNarrowBundle <= kMostNarrowWorkgroups;
    return has_room || longest_run * sharing_ <= kNarrowBundle ? kNarrowBundle : kMiddleBundle;
  }

  // Deep in a context stretches grow, so that a query has few: 16 for each doubling of the position.
  int stretch_end(int segment) const {
    constexpr int kShortWindow = 32 * kSegmentTokens;
    if (options_.window > 0 && options_.window <= kShortWindow) return segment + 1;
    return round_up(segment + 1, std::clamp<int>(std::bit_floor<unsigned>(segment) / 16, 1, 64));
  }

  // How many more slots each of these rows sees than the one before, judged by the first two.
  int growth(int first, int end) const {
    return end - first > 1 ? places_[first + 1].last_seen - places_[first].last_seen : 0;
  }

  void add_bundle(int first, int end) {
    const auto [sequence, slot, position, last_seen] = places_[first];
    const int first_seen = options_.first_seen(slot);
    const int last_slot = places_[end - 1].last_seen;
    // With chosen blocks, positions count along them and then the tail.
    const int last = options_.chosen ? options_.budget.slots_seen(places_[first]) - 1 : last_slot;
    std::vector<Task> tasks;
    for (int segment = first_seen / kSegmentTokens; segment <= last / kSegmentTokens;
         segment = tasks.back().end_segment)
      tasks.push_back({0, first, end - first, slot, options_.chosen ? last : last_seen, segment,
                       std::min(stretch_end(segment), last / kSegmentTokens + 1), growth(first, end)});

    const int count = static_cast<int>(tasks.size());
    const int stride = (end - first) * heads_;
    if (sizeof(float) * (head_size_ + 4) * (wave_.partials + count * stride) > kWaveBytes ||
        wave_.tasks.size() + count > kMostWaveTasks)
      run_wave();
    for (int row = 0; row < end - first; ++row) wave_.rows.push_back({wave_.partials + row * heads_, stride, count});
    for (Task& task : tasks) {
      task.first_partial = std::exchange(wave_.partials, wave_.partials + stride);
      task.stretch = static_cast<int>(&task - tasks.data());
      task.stretches = count;
      task.first_of_tail = options_.budget.first_of_tail(places_[first]);
      wave_.tasks.push_back(task);
    }
    auto& seen = wave_.seen.try_emplace(sequence, first_seen, last_slot).first->second;
    seen = {std::min(seen.first, first_seen), std::max(seen.second, last_slot)};
    wave_.products += 1.0 * (end - first) * (last + 1 - first_seen);
  }

  // Gives each task its sequence's pages, and adds them to what is read.
  void link_pages(Accesses& accesses) {
    std::map<int, Address> page_tables;
    for (const auto& [sequence, seen] : wave_.seen) {
      std::vector<Address> addresses;
      for (int page = seen.first / kPageTokens; page <= seen.second / kPageTokens; ++page) {
        accesses.reads.push_back(&page_of(cache_, sequence, page));
        addresses.push_back(on_device(*accesses.reads.back()).address() + cache_.offset);
      }
      page_tables[sequence] = workspace_.table(addresses) - sizeof(Address) * (seen.first / kPageTokens);
    }
    for (Task& task : wave_.tasks) task.pages = page_tables[places_[task.first_row].sequence];
  }

  int grid_width() const { return cache_.layout.heads * divide_up(sharing_, bundle_queries_); }

  // Where a row step follows anyway, it might as well merge.
  bool merges_itself() const {
    return bundle_queries_ <= kMiddleBundle && cache_.layout.types.values == CacheType::f16 &&
           queries_.rows * grid_width() <= kCounters && !workspace_.rehearsal.is_plain;
  }

  Constants constants() const {
    const bool is_tiled = bundle_queries_ > kMiddleBundle;
    const int summing_groups = kMostThreads / (head_size_ / 4);
    const int summed_queries = std::bit_ceil<unsigned>(divide_up(bundle_queries_, summing_groups));
    Constants values{head_size_, bundle_queries_, is_tiled ? 4 : 1, summed_queries};
    for (const CacheType type : {cache_.layout.types.keys, cache_.layout.types.values})
      values.insert(values.end(),
                    {cache_format(type).bits, std::max(32, block_size(type, head_size_)), +has_codebook(type)});
    // On a GPU, few queries wait for memory and many for arithmetic. A software device would only compile longer.
    const bool batches = workspace_.gpu().kind != GpuKind::software;
    const int halving = workspace_.gpu().has_few_registers ? 2 : 1;
    values.push_back(!batches ? 1 : (is_tiled ? 2 : head_size_ % 64 == 0 ? 16 : 8) / halving);
    values.push_back(!batches ? 1 : (is_tiled ? 2 : 8) / halving);
    values.push_back(options_.chosen ? 1 : 0);
    values.push_back(+merges_itself());
    return values;
  }

  void run_wave() {
    if (wave_.rows.empty()) return;
    struct Arguments {
      Address tasks;
      Address tables;
      Address queries;
      Address partials;
      Address chosen;
      Address outputs;
      Address finished;
      int chosen_stride;
      int chosen_blocks;
      int query_stride;
      int heads;
      int sharing;
      uint32_t window;
      int head_bytes;
      int key_bytes;
      float scale;
    };
    const CacheLayout& layout = cache_.layout;
    const Tensor partials = workspace_.tensor(wave_.partials, head_size_ + 4);
    Accesses accesses{{queries_.buffer.get(), tables_.buffer.get(), options_.chosen.buffer.get()},
                      {partials.buffer.get()}};
    if (merges_itself()) accesses.writes.insert(accesses.writes.end(), {output_.buffer.get(), counters_.buffer.get()});
    link_pages(accesses);
    double positions = 0;
    for (const auto& [sequence, seen] : wave_.seen) positions += seen.second + 1 - seen.first;
    workspace_.dispatch(
        Shader::attention, constants(),
        Arguments{workspace_.table(wave_.tasks), address_of(tables_), address_of(queries_), address_of(partials),
                  address_of(options_.chosen), address_of(output_), address_of(counters_), options_.chosen.stride,
                  options_.budget.blocks, queries_.stride, heads_, sharing_,
                  options_.window > 0 ? options_.window : UINT32_MAX, static_cast<int>(layout.head_page_bytes()),
                  static_cast<int>(layout.key_page_bytes()), options_.scale * std::numbers::log2e_v<float>},
        {grid_width(), static_cast<int>(wave_.tasks.size())}, accesses,
        {positions * layout.page_bytes() / kPageTokens, 8 * wave_.products * queries_.columns});

    const int rows = static_cast<int>(wave_.rows.size());
    const Tensor merged = output_.slice_rows(wave_.first_row, rows).with_columns(head_size_);
    const StepArguments merging{.table = workspace_.table(wave_.rows), .group_rows = heads_};
    if (!merges_itself()) workspace_.add_step({RowOperation::merge, 0, merged, partials, {}, merging});
    if (layout.types.values != CacheType::f16)
      workspace_.add_step({RowOperation::scramble, 1, merged, merged, tables_});
    wave_ = {.first_row = wave_.first_row + rows};
    // So that the next wave can reuse the partials' memory.
    if (wave_.first_row < output_.rows) workspace_.end_program();
  }

  Workspace& workspace_;
  const Tensor& tables_;
  const Tensor& counters_;
  const CacheView& cache_;
  const AttentionOptions& options_;
  std::span<const RowPlace> places_;
  int head_size_;
  int heads_;
  int sharing_;
  int bundle_queries_;
  Tensor queries_;
  Tensor output_;
  Wave wave_;
};

}  // namespace

AttentionMemory make_attention_memory(Workspace& workspace) {
  CacheTables tables;
  for (const std::span<const float> positive : {std::span<const float>(kLevels2), {kLevels3}, {kLevels4}}) {
    for (size_t index = 0; index < positive.size(); ++index) {
      tables.levels[2 * positive.size() + index] = positive[index];
      tables.levels[3 * positive.size() + index] = -positive[index];
    }
  }
  Tensor uploaded = workspace.tensor(1, sizeof tables / sizeof(float));
  workspace.upload(std::as_bytes(std::span(&tables, 1)), *uploaded.buffer);
  const Tensor counters = workspace.tensor(1, kCounters);
  workspace.clear(*counters.buffer);
  return {uploaded, counters};
}

void store(Workspace& workspace, const Tensor& tables, const Tensor& keys, const Tensor& values, const CacheView& cache,
           std::span<const RowPlace> places) {
  if (places.empty()) return;
  const CacheLayout& layout = cache.layout;
  std::vector<PagePlace> slots;
  std::vector<const Buffer*> pages;
  for (const RowPlace& place : places) {
    const Buffer& page = page_of(cache, place.sequence, place.slot / kPageTokens);
    slots.push_back({on_device(page).address() + cache.offset, place.slot % kPageTokens});
    if (pages.empty() || pages.back() != &page) pages.push_back(&page);
  }
  const Address table = workspace.table(slots);
  // The target is where the part starts in a head's share of the page, its stride the words from slot to slot, the
  // distance that from word to word, and the count the size of a block.
  const auto step = [&](const Tensor& x, CacheType type, size_t start, int slot_words, int distance) {
    return RowStep{.operation = RowOperation::store,
                   .variant = 2 * cache_format(type).bits + (has_codebook(type) ? 1 : 0),
                   .target = Tensor(),
                   .source = workspace.compact(x).with_columns(layout.head_size),
                   .weights = tables,
                   .arguments = {.target = start,
                                 .table = table,
                                 .target_stride = slot_words,
                                 .count = block_size(type, layout.head_size),
                                 .distance = distance,
                                 .group_rows = layout.heads,
                                 .head_bytes = static_cast<int>(layout.head_page_bytes())}};
  };
  const int value_words = layout.head_size * cache_format(layout.types.values).bits / 32;
  workspace.add_stores({step(keys, layout.types.keys, 0, 1, kPageTokens),
                        step(values, layout.types.values, layout.key_page_bytes(), value_words, 1)},
                       pages);
}

Tensor attention(Workspace& workspace, const AttentionMemory& memory, const Tensor& queries, const CacheView& cache,
                 std::span<const RowPlace> places, const AttentionOptions& options) {
  return Attention(workspace, memory, cache, options, places, queries).run();
}

}  // namespace weir::vulkan

// Each query attends to one segment of positions at a time, and the segments are merged from first to last. Segments
// start at fixed positions, so the result is the same whether one thread takes them all or several share them.
// Where a row has chosen blocks, positions count along those blocks and then its tail.

#include <limits>
#include <optional>

#include "compute/cpu/block_pages.h"
#include "compute/cpu/operations.h"

namespace weir::cpu {
namespace {

// The queries that go past a segment together, while it is in the cache.
constexpr int kBundleQueries = 48;
// Segments whose results are held at once when threads share a bundle.
constexpr int kWavePieces = 128;

std::byte* head_of_page(const CacheView& cache, int sequence, int page, int head) {
  return page_of(cache, sequence, page) + cache.layout.head_page_bytes() * head;
}

class Attention {
 public:
  Attention(Workspace& workspace, const CacheView& cache, const AttentionOptions& options)
      : workspace_(workspace), cache_(cache), options_(options), head_size_(cache.layout.head_size) {
    if (cache.layout.index_size == 0) return;
    blocks_.emplace(cache.layout, workspace.kernels);
    gathered_ = workspace.per_thread(kSegmentPages * cache.layout.head_page_bytes() / sizeof(float));
  }

  Tensor run(const Tensor& queries, std::span<const RowPlace> places) {
    Tensor output = workspace_.tensor(queries.rows, queries.columns);
    make_bundles(cache_.layout.types.keys == CacheType::f16 ? queries : scramble(queries), places, output);
    if (std::ssize(bundles_) >= 4 * workspace_.threads.size()) {
      run_by_bundle();
    } else {
      run_by_segment();
    }
    return output;
  }

 private:
  // Queries of consecutive positions in one sequence that share a key-value head. Together they see [first, end).
  struct Bundle {
    int sequence;
    int head;
    int first;
    int end;
    int first_query;
    int query_count;
    const float* chosen;  // null if it sees all blocks
    int tail_block;

    int first_segment() const { return first / kSegmentTokens; }
    int end_segment() const { return divide_up(end, kSegmentTokens); }
  };

  struct Piece {
    const Bundle* bundle;
    int segment;
  };

  const Tensor& scramble(const Tensor& queries) {
    scrambled_ = workspace_.tensor(queries.rows, queries.columns);
    workspace_.for_each_row(queries.rows, 8 * queries.columns, [&](int row) {
      for (int column = 0; column < queries.columns; column += head_size_)
        workspace_.kernels.scramble(row_of(queries, row) + column, head_size_, row_of(scrambled_, row) + column);
    });
    return scrambled_;
  }

  void make_bundles(const Tensor& queries, std::span<const RowPlace> places, const Tensor& output) {
    const int sharing = queries.columns / head_size_ / cache_.layout.heads;
    const int most_rows = options_.chosen ? 1 : std::max(1, kBundleQueries / sharing);
    queries_.reserve(places.size() * sharing * cache_.layout.heads);
    results_.reserve(queries_.capacity());
    const auto seen = [&](int row) {
      const int first = options_.first_seen(places[row].slot);
      if (!options_.chosen) return std::pair(first, places[row].last_seen + 1);
      return std::pair(*row_of(options_.chosen, row) == 0 ? first : 0, options_.budget.slots_seen(places[row]));
    };
    // Last rows first: they see the most, and a thread that runs out of work takes the later, shorter tasks.
    for (int end = queries.rows, first = 0; end > 0; end = first) {
      first = end - 1;
      while (first > 0 && end - first < most_rows && places[first].follows(places[first - 1])) --first;
      const int sequence = places[first].sequence;
      for (int head = 0; head < cache_.layout.heads; ++head) {
        bundles_.push_back({sequence, head, seen(first).first, seen(end - 1).second, static_cast<int>(queries_.size()),
                            (end - first) * sharing, options_.chosen ? row_of(options_.chosen, first) : nullptr,
                            options_.budget.candidates(places[first])});
        for (int row = first; row < end; ++row) {
          for (int column = head * sharing * head_size_, i = 0; i < sharing; ++i, column += head_size_) {
            queries_.push_back({row_of(queries, row) + column, seen(row).first, seen(row).second});
            results_.push_back({row_of(output, row) + column, -std::numeric_limits<float>::infinity(), 0});
          }
        }
        largest_bundle_ = std::max(largest_bundle_, bundles_.back().query_count);
      }
    }
  }

  // Makes room for the results of `count` segments.
  void allocate_partials(int count) {
    partial_values_ = workspace_.tensor(count * largest_bundle_, head_size_);
    partials_.resize(partial_values_.rows);
    for (int row = 0; row < partial_values_.rows; ++row) partials_[row].values = row_of(partial_values_, row);
  }

  Attended* partials(int index) { return &partials_[static_cast<size_t>(index) * largest_bundle_]; }

  // The bundle's block number `index`. Past its end, the last one stands in.
  StoredBlock stored_block(const Bundle& bundle, int index) const {
    int block = std::min(index, (bundle.end - 1) / kBlockTokens);
    const int count = options_.budget.blocks;
    if (bundle.chosen != nullptr)
      block = block < count ? static_cast<int>(bundle.chosen[block]) : bundle.tail_block + block - count;
    return {head_of_page(cache_, bundle.sequence, block / kPageBlocks, bundle.head), block % kPageBlocks};
  }

  const std::byte* gather_page(const Bundle& bundle, int page, int thread) const {
    std::array<StoredBlock, kPageBlocks> blocks{};
    for (int i = 0; i < kPageBlocks; ++i) {
      blocks[i] = stored_block(bundle, page * kPageBlocks + i);
      blocks_->prefetch(stored_block(bundle, (page + 1) * kPageBlocks + i));
    }
    std::byte* const gathered = reinterpret_cast<std::byte*>(row_of(gathered_, thread)) +
                                cache_.layout.head_page_bytes() * (page % kSegmentPages);
    blocks_->gather(blocks, gathered);
    return gathered;
  }

  void attend(const Piece& piece, int thread, Attended* results) const {
    const Bundle& bundle = *piece.bundle;
    Segment segment{.start = piece.segment * kSegmentTokens,
                    .scale = options_.scale,
                    .keys = head_format(cache_.layout.types.keys, head_size_),
                    .values = head_format(cache_.layout.types.values, head_size_),
                    .values_offset = cache_.layout.key_page_bytes()};
    for (int i = 0, page = piece.segment * kSegmentPages; i < kSegmentPages; ++i, ++page) {
      if (page >= bundle.first / kPageTokens && page * kPageTokens < bundle.end)
        segment.pages[i] =
            blocks_ ? gather_page(bundle, page, thread) : head_of_page(cache_, bundle.sequence, page, bundle.head);
    }
    if (!blocks_ && piece.segment + 1 < bundle.end_segment())
      segment.next_page = head_of_page(cache_, bundle.sequence, (piece.segment + 1) * kSegmentPages, bundle.head);
    workspace_.kernels.attend(segment, &queries_[bundle.first_query], bundle.query_count, results);
  }

  // A query's segments arrive here in order.
  void absorb(const Piece& piece, int query, const Attended* partial) {
    Attended& result = results_[piece.bundle->first_query + query];
    if (piece.segment == piece.bundle->first_segment()) std::fill_n(result.values, head_size_, 0.0F);
    workspace_.kernels.merge(partial[query], head_size_, result);
    if (piece.segment + 1 < piece.bundle->end_segment()) return;
    workspace_.kernels.scale(result.values, 1 / result.total, nullptr, nullptr, head_size_, result.values);
    if (cache_.layout.types.values != CacheType::f16) workspace_.kernels.unscramble(result.values, head_size_);
  }

  void run_by_bundle() {
    allocate_partials(workspace_.threads.size());
    workspace_.threads.run(static_cast<int>(bundles_.size()), [&](int index, int thread) {
      const Bundle& bundle = bundles_[index];
      for (Piece piece{&bundle, bundle.first_segment()}; piece.segment < bundle.end_segment(); ++piece.segment) {
        attend(piece, thread, partials(thread));
        for (int query = 0; query < bundle.query_count; ++query) absorb(piece, query, partials(thread));
      }
    });
  }

  // For too few bundles to occupy the threads, as in decoding.
  void run_by_segment() {
    std::vector<Piece> pieces;
    for (const Bundle& bundle : bundles_)
      for (int segment = bundle.first_segment(); segment < bundle.end_segment(); ++segment)
        pieces.push_back({&bundle, segment});
    const int total = static_cast<int>(pieces.size());
    allocate_partials(std::min(total, kWavePieces));
    for (int first = 0; first < total; first += kWavePieces) {
      const int count = std::min(kWavePieces, total - first);
      workspace_.threads.run(count,
                             [&](int index, int thread) { attend(pieces[first + index], thread, partials(index)); });
      const Bundle* const first_bundle = pieces[first].bundle;
      const int bundles = static_cast<int>(pieces[first + count - 1].bundle - first_bundle) + 1;
      workspace_.for_each_row(bundles * largest_bundle_, count / bundles * head_size_, [&](int task) {
        const Bundle* const bundle = first_bundle + task / largest_bundle_;
        const int query = task % largest_bundle_;
        if (query >= bundle->query_count) return;
        for (int index = 0; index < count; ++index)
          if (pieces[first + index].bundle == bundle) absorb(pieces[first + index], query, partials(index));
      });
    }
  }

  Workspace& workspace_;
  const CacheView& cache_;
  const AttentionOptions& options_;
  int head_size_;
  std::vector<Bundle> bundles_;
  int largest_bundle_ = 0;
  std::vector<Query> queries_;
  std::vector<Attended> results_;  // one for each query
  std::vector<Attended> partials_;
  Tensor partial_values_;
  Tensor scrambled_;
  std::optional<BlockPages> blocks_;  // for a layer with an index
  Tensor gathered_;                   // a segment for each thread
};

}  // namespace

void store(Workspace& workspace, const Tensor& keys, const Tensor& values, const CacheView& cache,
           std::span<const RowPlace> places) {
  const CacheLayout& layout = cache.layout;
  const int rows = static_cast<int>(places.size());
  check_store(keys, values, cache, places);
  // The slots of a page share words, so one thread takes all its rows.
  std::vector<int> starts;
  for (int row = 0; row < rows; ++row) {
    if (row == 0 || places[row].sequence != places[row - 1].sequence ||
        places[row].slot / kPageTokens != places[row - 1].slot / kPageTokens)
      starts.push_back(row);
  }
  const int pages = static_cast<int>(starts.size());
  starts.push_back(rows);
  const HeadFormat key_format = head_format(layout.types.keys, layout.head_size);
  const HeadFormat value_format = head_format(layout.types.values, layout.head_size);
  const BlockPages blocks(layout, workspace.kernels);
  workspace.for_each_row(pages * layout.heads, 8 * layout.head_size * rows / std::max(pages, 1), [&](int task) {
    const int page = task / layout.heads;
    const int head = task % layout.heads;
    const RowPlace& first = places[starts[page]];
    std::byte* part = head_of_page(cache, first.sequence, first.slot / kPageTokens, head);
    for (int row = starts[page], column = head * layout.head_size; row < starts[page + 1]; ++row) {
      const int slot = places[row].slot % kPageTokens;
      if (layout.index_size > 0) {
        blocks.store_key(row_of(keys, row) + column, slot, part);
      } else {
        workspace.kernels.store_key(key_format, row_of(keys, row) + column, slot, part);
      }
      workspace.kernels.store_value(value_format, row_of(values, row) + column, slot, part + layout.key_page_bytes());
    }
  });
}

Tensor attention(Workspace& workspace, const Tensor& queries, const CacheView& cache, std::span<const RowPlace> places,
                 const AttentionOptions& options) {
  check_attention(queries, cache, places, options);
  return Attention(workspace, cache, options).run(queries, places);
}

}  // namespace weir::cpu

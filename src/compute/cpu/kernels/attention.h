// One head's part of a page is f16 panels, as a float product takes them: first the keys, one key a lane, as
// [key panels, head_size, panel rows]; then the values, one dimension a lane, as [panels, kPageTokens, panel rows].
//
// Slots that a query does not see change nothing. Their scores are overwritten, and values are read only at positions
// that some query of the tile sees, which have been stored.
#pragma once

#include "compute/cpu/kernels/float_product.h"
#include "compute/half.h"

namespace weir::cpu {

template <typename Set>
class AttentionKernels {
 public:
  static void store(const float* key, const float* value, int head_size, int slot, uint16_t* page) {
    uint16_t* keys = page + slot / V::kPanelRows * V::kPanelRows * head_size + slot % V::kPanelRows;
    uint16_t* values = page + kPageTokens * head_size + slot * V::kPanelRows;
    for (int i = 0; i < head_size; i += V::kLanes) {
      uint16_t halves[V::kLanes];
      Set::store_halves(saturate(V::load(key + i)), halves);
      for (int lane = 0; lane < V::kLanes; ++lane) keys[(i + lane) * V::kPanelRows] = halves[lane];
      Set::store_halves(saturate(V::load(value + i)),
                        values + i / V::kPanelRows * V::kPanelRows * kPageTokens + i % V::kPanelRows);
    }
  }

  static void attend(const Segment& segment, const Query* queries, int count, Attended* results) {
    // Tiles of even sizes: two of four rows are faster than one of six and one of two.
    for (int done = 0, tiles = (count + Set::kFloatTile - 1) / Set::kFloatTile; tiles > 0; --tiles) {
      const int size = (count - done) / tiles;
      V::template with_constant<Set::kFloatTile>(
          size, [&](auto rows) { attend_tile<rows>(segment, queries + done, results + done); });
      done += size;
    }
  }

  static void merge(const Attended& later, int head_size, Attended& into) {
    if (later.total == 0) return;
    const float peak = later.peak > into.peak ? later.peak : into.peak;
    const Floats kept = V::exp(V::all(into.peak - peak));
    const Floats added = V::exp(V::all(later.peak - peak));
    for (int i = 0; i < head_size; i += V::kLanes)
      V::store(Set::multiply_add(V::load(later.values + i), added, V::load(into.values + i) * kept), into.values + i);
    into.peak = peak;
    into.total = into.total * kept[0] + later.total * added[0];
  }

 private:
  using V = Vectors<Set>;
  using Floats = typename Set::Floats;
  using Product = FloatProduct<Set, WeightType::f16>;

  // Slots of a segment.
  struct Range {
    int first;
    int end;
  };

  // An infinite value would turn a weight of 0 into a NaN.
  WEIR_INLINE static Floats saturate(Floats values) {
    values = values > kLargestHalf ? V::all(kLargestHalf) : values;
    return values < -kLargestHalf ? V::all(-kLargestHalf) : values;
  }

  WEIR_INLINE static Range intersect(Range a, Range b) {
    return {a.first > b.first ? a.first : b.first, a.end < b.end ? a.end : b.end};
  }

  template <int Rows>
  [[gnu::noinline]] static void attend_tile(const Segment& segment, const Query* queries, Attended* results) {
    Range seen[Rows];
    Range any{kSegmentTokens, 0};
    for (int row = 0; row < Rows; ++row) {
      seen[row] =
          intersect({queries[row].first - segment.start, queries[row].end - segment.start}, {0, kSegmentTokens});
      results[row].total = 0;
      if (seen[row].first >= seen[row].end) continue;
      if (seen[row].first < any.first) any.first = seen[row].first;
      if (seen[row].end > any.end) any.end = seen[row].end;
    }
    if (any.first >= any.end) return;

    alignas(kCacheLine) float scores[Rows][kSegmentTokens];
    score(segment, queries, any, scores);
    for (int row = 0; row < Rows; ++row) exponentiate(scores[row], seen[row], results[row]);
    weigh(segment, scores, any, results);
  }

  template <int Rows>
  WEIR_INLINE static void score(const Segment& segment, const Query* queries, Range range,
                                float (&scores)[Rows][kSegmentTokens]) {
    const float* inputs[Rows];
    WEIR_UNROLL for (int row = 0; row < Rows; ++row) inputs[row] = queries[row].values;
    for (int slot = range.first / V::kPanelRows * V::kPanelRows; slot < range.end; slot += V::kPanelRows) {
      PanelSums<Set, Rows> sums{};
      Product::accumulate(segment.pages[slot / kPageTokens] + slot % kPageTokens * segment.head_size, inputs,
                          segment.head_size, sums);
      sums.for_each([&](int row, int vector) {
        V::store(sums.values[row][vector] * segment.scale, scores[row] + slot + vector * V::kLanes);
      });
    }
  }

  static void exponentiate(float* scores, Range seen, Attended& result) {
    if (seen.first >= seen.end) {
      std::memset(scores, 0, kSegmentTokens * sizeof(float));
      return;
    }
    for (int slot = 0; slot < seen.first; ++slot) scores[slot] = kMinusInfinity;
    for (int slot = seen.end; slot < kSegmentTokens; ++slot) scores[slot] = kMinusInfinity;
    Floats peaks = V::all(kMinusInfinity);
    for (int slot = 0; slot < kSegmentTokens; slot += V::kLanes) {
      const Floats values = V::load(scores + slot);
      peaks = values > peaks ? values : peaks;
    }
    const float peak = V::largest(peaks);
    Floats parts[V::kStripVectors]{};
    for (int slot = 0; slot < kSegmentTokens; slot += kStrip) {
      WEIR_UNROLL for (int part = 0; part < V::kStripVectors; ++part) {
        const Floats weights = V::exp(V::load(scores + slot + part * V::kLanes) - peak);
        V::store(weights, scores + slot + part * V::kLanes);
        parts[part] += weights;
      }
    }
    result.peak = peak;
    result.total = V::sum(parts);
  }

  template <int Rows>
  WEIR_INLINE static void weigh(const Segment& segment, const float (&weights)[Rows][kSegmentTokens], Range range,
                                Attended* results) {
    for (int page = range.first / kPageTokens; page * kPageTokens < range.end; ++page) {
      const Range slots = intersect(range, {page * kPageTokens, (page + 1) * kPageTokens});
      const float* inputs[Rows];
      WEIR_UNROLL for (int row = 0; row < Rows; ++row) inputs[row] = weights[row] + slots.first;
      const uint16_t* values =
          segment.pages[page] + kPageTokens * segment.head_size + slots.first % kPageTokens * V::kPanelRows;
      for (int i = 0; i < segment.head_size; i += V::kPanelRows) {
        PanelSums<Set, Rows> sums;
        sums.for_each([&](int row, int vector) {
          sums.values[row][vector] =
              slots.first == range.first ? Floats{} : V::load(results[row].values + i + vector * V::kLanes);
        });
        Product::accumulate(values + i * kPageTokens, inputs, slots.end - slots.first, sums);
        sums.for_each([&](int row, int vector) {
          V::store(sums.values[row][vector], results[row].values + i + vector * V::kLanes);
        });
      }
    }
  }
};

}  // namespace weir::cpu

// The rows of one forward pass and the state that they continue. A Batch borrows its buffers from the Step that made
// it.
//
// A layer reaches pages and recurrent state only through cache() and recurrent(), which check them on every call. So
// state is validated exactly where it is consumed: see "The recurrent-state rule" in docs/engine.md.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "compute/cache.h"
#include "compute/recurrent.h"
#include "state/state_spec.h"

namespace weir {

// One sequence's buffers in one recurrent group.
struct RecurrentState {
  int group = 0;
  int sequence = 0;
  RecurrentLayout layout;
  const Buffer* before = nullptr;
  Buffer* after = nullptr;
  std::vector<RecurrentFork> forks;
};

// The rows of a sequence whose tokens, but for the first, are guesses. A layer that writes state for the end of the
// run adds a retraction, which writes it anew for the first `kept` rows.
struct DraftedRun {
  int sequence = 0;
  int first_row = 0;
  int rows = 0;
  std::vector<std::function<void(int kept)>> retractions;
};

struct MediaRow {
  std::span<const float> values;  // in the place of its token's embedding
  // Its place in a grid. The two other axes of its position lie that much further.
  int down = 0;
  int across = 0;
};

struct Batch {
  // One for each row. A sequence's rows are consecutive, and sequences are numbered from 0 in the order of their rows.
  std::vector<int32_t> tokens;
  std::vector<RowPlace> places;
  std::map<int, MediaRow> media;  // by row
  // The rows whose output is wanted, ascending.
  std::vector<int> wanted;

  std::vector<std::vector<PageTable>> page_tables;  // [page group][sequence]
  std::vector<RecurrentState> recurrent_states;
  std::vector<std::vector<RecurrentRun>> histories;  // [group][sequence]
  std::span<DraftedRun> drafted;

  // Throws Error unless the rows are as described above.
  void check_rows() const;

  // Throws Error unless every page that a row sees is there, with the size that `spec` gives.
  CacheView cache(const StateSpec& spec, const CacheSlot& slot) const;

  // One run for each sequence. Throws Error if state is missing, malformed, duplicate or out of range.
  std::vector<RecurrentRun> recurrent(const StateSpec& spec, const RecurrentSlot& slot) const;
  // Likewise.
  std::span<const RecurrentRun> history(const HistorySlot& slot) const;
};

}  // namespace weir

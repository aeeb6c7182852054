#include "models/history.h"

#include <numeric>

namespace weir {

History::History(Backend& ops, const Batch& batch, const HistorySlot& slot, const Tensor& rows) : ops_(ops) {
  const std::span<const RecurrentRun> runs = batch.history(slot);
  const int values = slot.rows * slot.columns;
  std::vector<Tensor> parts;
  std::vector<int> starts;
  for (const RecurrentRun& run : runs) {
    const int first = static_cast<int>(places_.size());
    starts.push_back(first + slot.rows * static_cast<int>(starts.size()));
    parts.push_back(ops.load_row(*run.before, slot.first, values).with_columns(slot.columns));
    parts.push_back(rows.slice_rows(first, run.rows));
    for (int row = 0; row < run.rows; ++row) places_.push_back(starts.back() + slot.rows + row);
  }
  all_ = ops.join_rows(parts);

  const auto save = [&ops, slot, values, all = all_](int first, Buffer& state) {
    ops.save_row(all.slice_rows(first, slot.rows).with_columns(values), state, slot.first);
  };
  for (size_t sequence = 0; sequence < runs.size(); ++sequence) {
    for (const RecurrentFork& fork : runs[sequence].forks) save(starts[sequence] + fork.rows, *fork.state);
    save(starts[sequence] + runs[sequence].rows, *runs[sequence].after);
  }
  for (DraftedRun& drafted : batch.drafted) {
    drafted.retractions.emplace_back([save, start = starts[drafted.sequence],
                                      after = runs[drafted.sequence].after](int kept) { save(start + kept, *after); });
  }
}

Tensor History::before(int distance) const {
  std::vector<int> all(places_.size());
  std::iota(all.begin(), all.end(), 0);
  return before(distance, all);
}

Tensor History::before(int distance, std::span<const int> some) const {
  std::vector<int> rows(some.size());
  for (size_t index = 0; index < some.size(); ++index) rows[index] = places_[some[index]] - distance;
  return ops_.select_rows(all_, rows);
}

}  // namespace weir

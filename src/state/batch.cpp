#include "state/batch.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace weir {
namespace {

// The rows of one sequence.
struct Extent {
  int first_slot;
  int rows;
};

std::vector<Extent> extents_of(const std::vector<RowPlace>& places) {
  std::vector<Extent> extents;
  for (size_t row = 0; row < places.size(); ++row) {
    const RowPlace& place = places[row];
    const int begun = static_cast<int>(extents.size());
    if (place.sequence == begun && place.slot >= 0) {
      extents.push_back({place.slot, 1});
    } else if (row > 0 && place.sequence == begun - 1 && place.slot > 0 && place.slot - 1 == places[row - 1].slot) {
      ++extents.back().rows;
    } else {
      throw Error("batch: row {} (sequence {}, slot {}) is out of order", row, place.sequence, place.slot);
    }
  }
  return extents;
}

void check_form(const RecurrentState& state, const RecurrentGroup& group) {
  if (state.before == nullptr || state.after == nullptr)
    throw Error("recurrent state of sequence {} is missing a buffer", state.sequence);
  if (state.layout != group.layout)
    throw Error("recurrent state of sequence {} is malformed: its layout is not the layer's", state.sequence);
  if (state.before->bytes() != group.bytes || state.after->bytes() != group.bytes) {
    throw Error("recurrent state of sequence {} is malformed: its buffers have {} and {} bytes, expected {}",
                state.sequence, state.before->bytes(), state.after->bytes(), group.bytes);
  }
}

void check_forks(const RecurrentState& state, const RecurrentGroup& group, int rows) {
  int previous = 0;
  for (const RecurrentFork& fork : state.forks) {
    if (fork.state == nullptr) throw Error("recurrent state of sequence {} is missing a buffer", state.sequence);
    if (fork.state->bytes() != group.bytes) {
      throw Error("recurrent state of sequence {} is malformed: a fork has {} bytes, expected {}", state.sequence,
                  fork.state->bytes(), group.bytes);
    }
    if (fork.rows <= previous || fork.rows >= rows)
      throw Error("recurrent state is out of range: sequence {} forks after {} of {} rows", state.sequence, fork.rows,
                  rows);
    previous = fork.rows;
  }
}

// Sequences may read the same buffer. One that is written serves nothing else.
void check_written_once(const RecurrentState& state, const std::vector<RecurrentState>& states) {
  const auto check = [&](const Buffer* written) {
    int uses = 0;
    for (const RecurrentState& other : states) {
      uses += (other.before == written ? 1 : 0) + (other.after == written ? 1 : 0);
      for (const RecurrentFork& fork : other.forks) uses += fork.state == written ? 1 : 0;
    }
    if (uses > 1) {
      throw Error("recurrent state of sequence {} is a duplicate: it writes a buffer that has {} uses", state.sequence,
                  uses);
    }
  };
  check(state.after);
  for (const RecurrentFork& fork : state.forks) check(fork.state);
}

bool holds_pages(const PageTable& table, const Extent& extent, const PageGroup& group) {
  const int first = group.first_page(extent.first_slot);
  const int last = (extent.first_slot + extent.rows - 1) / kPageTokens;
  if (table.first_page < 0 || first < table.first_page ||
      std::cmp_greater_equal(last - table.first_page, table.pages.size()))
    return false;
  return std::all_of(table.pages.begin(), table.pages.end(),
                     [&](const Buffer* page) { return page != nullptr && page->bytes() == group.page_bytes; });
}

}  // namespace

void Batch::check_rows() const {
  if (tokens.size() != places.size()) throw Error("batch: {} tokens have {} places", tokens.size(), places.size());
  extents_of(places);
  int previous = -1;
  for (const int row : wanted) {
    if (row <= previous || std::cmp_greater_equal(row, tokens.size()))
      throw Error("batch: wanted row {} is out of order or not among the {} rows", row, tokens.size());
    previous = row;
  }
}

CacheView Batch::cache(const StateSpec& spec, const CacheSlot& slot) const {
  const std::vector<Extent> extents = extents_of(places);
  if (std::cmp_greater_equal(slot.group, page_tables.size()) || page_tables[slot.group].size() != extents.size())
    throw Error("page group {} does not have one table for each of {} sequences", slot.group, extents.size());
  const std::vector<PageTable>& tables = page_tables[slot.group];
  for (size_t sequence = 0; sequence < extents.size(); ++sequence) {
    if (!holds_pages(tables[sequence], extents[sequence], spec.page_groups().at(slot.group)))
      throw Error("pages of sequence {} in group {} are missing or malformed", sequence, slot.group);
  }
  return {slot.layout, slot.offset, tables};
}

std::vector<RecurrentRun> Batch::recurrent(const StateSpec& spec, const RecurrentSlot& slot) const {
  const std::vector<Extent> extents = extents_of(places);
  const std::vector<RecurrentGroup>& groups = spec.recurrent_groups();
  std::vector<RecurrentRun> runs(extents.size());
  for (const RecurrentState& state : recurrent_states) {
    if (state.group < 0 || std::cmp_greater_equal(state.group, groups.size()))
      throw Error("recurrent state is out of range: it names group {} of {}", state.group, groups.size());
    if (state.sequence < 0 || std::cmp_greater_equal(state.sequence, runs.size()))
      throw Error("recurrent state is out of range: it names sequence {} of {}", state.sequence, runs.size());
    if (state.group != slot.group) continue;
    RecurrentRun& run = runs.at(state.sequence);
    if (run.rows > 0) throw Error("recurrent state of sequence {} is a duplicate: it is given twice", state.sequence);
    check_form(state, groups.at(slot.group));
    check_forks(state, groups.at(slot.group), extents[state.sequence].rows);
    check_written_once(state, recurrent_states);
    run = {extents[state.sequence].rows, state.before, state.after, state.forks};
  }
  for (size_t sequence = 0; sequence < runs.size(); ++sequence)
    if (runs[sequence].rows == 0) throw Error("recurrent state of sequence {} is missing", sequence);
  return runs;
}

std::span<const RecurrentRun> Batch::history(const HistorySlot& slot) const {
  const std::vector<Extent> extents = extents_of(places);
  const auto covers = [](const RecurrentRun& run, const Extent& extent) {
    return run.rows == extent.rows && run.before != nullptr && run.after != nullptr;
  };
  if (std::cmp_greater_equal(slot.group, histories.size()) ||
      !std::equal(histories[slot.group].begin(), histories[slot.group].end(), extents.begin(), extents.end(), covers))
    throw Error("the histories of group {} do not cover the batch's rows", slot.group);
  return histories[slot.group];
}

}  // namespace weir

// What a model keeps for each sequence, derived from the layers that exist: a layer that writes state declares it here
// and gets the slot through which it reads a Batch. A kind of state that no layer declares has no group.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "compute/cache.h"
#include "compute/recurrent.h"

namespace weir {

// The attention layers that have one window. They share pages, because they let go of positions together.
struct PageGroup {
  int window = 0;  // 0 for full attention
  size_t page_bytes = 0;

  // The oldest page that a row at `position` sees.
  int first_page(int position) const;
};

// The DeltaNet layers that have one layout. They share a buffer.
struct RecurrentGroup {
  RecurrentLayout layout;
  size_t bytes = 0;
};

// Where one layer's keys and values lie. A layer that borrows a cache holds a copy of its owner's slot.
struct CacheSlot {
  int group = 0;  // an index into page_groups()
  size_t offset = 0;
  CacheLayout layout;
  int window = 0;
};

struct RecurrentSlot {
  int group = 0;  // an index into recurrent_groups()
  size_t offset = 0;
  RecurrentLayout layout;
};

// Where the last rows of something that a layer has seen lie, as floats. A sequence starts from all zeros.
struct HistorySlot {
  int group = 0;     // the model's histories share one buffer, and a draft head's another
  size_t first = 0;  // in values
  int rows = 0;
  int columns = 0;
};

// One buffer of a sequence.
struct StatePart {
  int group = 0;  // the page groups count first, then StateSpec::replaced_bytes()
  int end = 0;    // it follows from the tokens before this position
  size_t bytes = 0;
};

// The most that a StatePool is asked to hold at once.
struct Workload {
  int context = 0;  // tokens, of all sequences together
  int sequences = 1;
  int chunk = 1;  // rows in a step, of all sequences together
};

class StateSpec {
 public:
  // The layers are declared in their order.
  CacheSlot add_attention(const CacheLayout& layout, int window, int layer = 0);
  RecurrentSlot add_recurrent(const RecurrentLayout& layout, int layer = 0);
  HistorySlot add_history(int rows, int columns);
  // What is declared from here on is a draft head's. It lies at the end of each page, and of each list.
  void begin_head() { without_head_ = std::make_shared<const StateSpec>(*this); }

  // Each further device holds the state of the layers from one of these on. A head's is on the last, and histories on
  // the first.
  void split_at(std::vector<int> first_layers) { first_layers_ = std::move(first_layers); }

  // For each group of StatePart, and each device: the bytes that it holds of a buffer.
  std::vector<std::vector<size_t>> shares() const;
  const std::vector<PageGroup>& page_groups() const { return page_groups_; }
  const std::vector<RecurrentGroup>& recurrent_groups() const { return recurrent_groups_; }
  // In the order of their declaration.
  const std::vector<CacheSlot>& cache_slots() const { return cache_slots_; }
  const StateSpec& without_head() const { return without_head_ ? *without_head_ : *this; }
  bool has_head_state() const { return history_bytes_.size() > without_head().history_bytes_.size(); }
  // The buffers that every step replaces whole: one for each recurrent group, then those of histories.
  std::vector<size_t> replaced_bytes() const;
  // What a drafted row keeps until the commit, so that it can be retracted.
  size_t log_bytes_per_row() const;

  // What a sequence of `length` tokens holds, and its size.
  std::vector<StatePart> parts(int length) const;
  size_t sequence_bytes(int length) const;
  // What a token adds to a sequence that has filled its windows.
  size_t bytes_per_token() const;
  bool has_window() const;

  // A pool with this limit never refuses a step within the workload, however the sequences divide the context.
  // It never falls as any figure of the workload rises.
  size_t bytes_for(const Workload& workload) const;

 private:
  struct LayerPart {
    bool is_page;
    int group;
    int layer;
    size_t bytes;
  };

  std::vector<LayerPart> layer_parts_;
  std::vector<int> first_layers_;
  std::vector<PageGroup> page_groups_;
  std::vector<RecurrentGroup> recurrent_groups_;
  std::vector<CacheSlot> cache_slots_;
  std::vector<size_t> history_bytes_;
  std::shared_ptr<const StateSpec> without_head_;
};

}  // namespace weir

#include "state/state_spec.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/arithmetic.h"

namespace weir {

int PageGroup::first_page(int position) const {
  return window == 0 ? 0 : std::max(0, position - window + 1) / kPageTokens;
}

CacheSlot StateSpec::add_attention(const CacheLayout& layout, int window, int layer) {
  auto group = std::find_if(page_groups_.begin(), page_groups_.end(),
                            [&](const PageGroup& existing) { return existing.window == window; });
  if (group == page_groups_.end()) group = page_groups_.insert(group, {.window = window});
  const CacheSlot slot{static_cast<int>(group - page_groups_.begin()), group->page_bytes, layout, window};
  group->page_bytes += layout.page_bytes();
  cache_slots_.push_back(slot);
  layer_parts_.push_back(
      {true, slot.group, without_head_ ? std::numeric_limits<int>::max() : layer, layout.page_bytes()});
  return slot;
}

RecurrentSlot StateSpec::add_recurrent(const RecurrentLayout& layout, int layer) {
  auto group = std::find_if(recurrent_groups_.begin(), recurrent_groups_.end(),
                            [&](const RecurrentGroup& existing) { return existing.layout == layout; });
  if (group == recurrent_groups_.end()) group = recurrent_groups_.insert(group, {.layout = layout});
  const RecurrentSlot slot{static_cast<int>(group - recurrent_groups_.begin()), group->bytes, layout};
  group->bytes += layout.bytes();
  layer_parts_.push_back({false, slot.group, without_head_ ? std::numeric_limits<int>::max() : layer, layout.bytes()});
  return slot;
}

HistorySlot StateSpec::add_history(int rows, int columns) {
  if (history_bytes_.empty() || (without_head_ && !has_head_state())) history_bytes_.push_back(0);
  const HistorySlot slot{static_cast<int>(history_bytes_.size()) - 1, history_bytes_.back() / sizeof(float), rows,
                         columns};
  history_bytes_.back() += sizeof(float) * rows * columns;
  return slot;
}

std::vector<size_t> StateSpec::replaced_bytes() const {
  std::vector<size_t> sizes;
  sizes.reserve(recurrent_groups_.size() + history_bytes_.size());
  for (const RecurrentGroup& group : recurrent_groups_) sizes.push_back(group.bytes);
  sizes.insert(sizes.end(), history_bytes_.begin(), history_bytes_.end());
  return sizes;
}

std::vector<std::vector<size_t>> StateSpec::shares() const {
  std::vector shares(page_groups_.size() + recurrent_groups_.size(), std::vector<size_t>(first_layers_.size() + 1));
  for (const LayerPart& part : layer_parts_) {
    const size_t device = std::ranges::upper_bound(first_layers_, part.layer) - first_layers_.begin();
    shares[(part.is_page ? 0 : page_groups_.size()) + part.group][device] += part.bytes;
  }
  for (const size_t bytes : history_bytes_) shares.emplace_back(first_layers_.size() + 1).front() = bytes;
  return shares;
}

size_t StateSpec::log_bytes_per_row() const {
  size_t bytes = std::reduce(history_bytes_.begin(), history_bytes_.end());
  for (const auto& [layout, group_bytes] : recurrent_groups_)
    bytes += group_bytes / layout.bytes() * sizeof(float) * (layout.channels() + 2 * layout.value_heads);
  return bytes;
}

std::vector<StatePart> StateSpec::parts(int length) const {
  std::vector<StatePart> parts;
  int index = 0;
  for (const PageGroup& group : page_groups_) {
    for (int page = group.first_page(length); page < divide_up(length, kPageTokens); ++page)
      parts.push_back({index, std::min(length, (page + 1) * kPageTokens), group.page_bytes});
    ++index;
  }
  for (const size_t bytes : replaced_bytes()) parts.push_back({index++, length, bytes});
  return parts;
}

size_t StateSpec::sequence_bytes(int length) const {
  size_t bytes = 0;
  for (const StatePart& part : parts(length)) bytes += part.bytes;
  return bytes;
}

size_t StateSpec::bytes_per_token() const {
  size_t bytes = 0;
  for (const PageGroup& group : page_groups_) bytes += group.window == 0 ? group.page_bytes / kPageTokens : 0;
  return bytes;
}

bool StateSpec::has_window() const {
  return std::any_of(page_groups_.begin(), page_groups_.end(), [](const PageGroup& group) { return group.window > 0; });
}

size_t StateSpec::bytes_for(const Workload& workload) const {
  constexpr size_t kSlack = kPageTokens - 1;  // the unused slots of a page at one end of a run of positions
  const size_t sequences = workload.sequences;
  size_t bytes = 0;
  for (const PageGroup& group : page_groups_) {
    size_t slots = workload.context + sequences * kSlack;
    if (group.window > 0) slots = std::min(slots, workload.chunk + sequences * (group.window - 1 + 2 * kSlack));
    // A shared page that is being copied exists twice until the commit.
    bytes += (slots / kPageTokens + sequences) * group.page_bytes;
  }
  for (const size_t size : replaced_bytes()) bytes += 2 * sequences * size;
  return bytes;
}

}  // namespace weir

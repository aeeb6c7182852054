#include "state/state_pool.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "state/buffer_pool.h"

namespace weir {
namespace {

constexpr int kLongestSequence = std::numeric_limits<int>::max() - kPageTokens;

int length_after(const Extension& extension) {
  return extension.sequence->length() + static_cast<int>(extension.tokens.size());
}

int pages_added(const Extension& extension) {
  return divide_up(length_after(extension), kPageTokens) - divide_up(extension.sequence->length(), kPageTokens);
}

// A page's free slots may be written in place only if nobody else could write them too.
bool must_copy_last(const std::vector<std::shared_ptr<Buffer>>& pages, int length) {
  return length % kPageTokens != 0 && pages.back().use_count() > 1;
}

}  // namespace

void Step::add_rows(const Extension& extension, int sequence) {
  const int end = length_after(extension);
  auto span = extension.spans.begin();
  int saved = 0;  // the positions that the grids so far did not take
  for (int slot = extension.sequence->length(); slot < end; ++slot) {
    for (; span != extension.spans.end() && span->end() <= slot; ++span) saved += span->count - span->positions();
    const int row = static_cast<int>(batch_.places.size());
    if (slot >= end - extension.wanted) batch_.wanted.push_back(row);
    RowPlace& place = batch_.places.emplace_back(RowPlace{sequence, slot, slot - saved});
    if (span == extension.spans.end() || slot < span->first) continue;

    const int index = slot - span->first;
    const size_t width = span->content->values.size() / span->count;
    MediaRow& media = batch_.media[row] = {std::span(span->content->values).subspan(index * width, width)};
    if (span->sees_itself) place.last_seen = span->end() - 1;
    if (span->columns == 0) continue;
    place.position -= index;
    media.down = index / span->columns;
    media.across = index % span->columns;
  }
  batch_.tokens.insert(batch_.tokens.end(), extension.tokens.begin(), extension.tokens.end());
}

void Step::add_to_batch(Change& change, const Extension& extension, const StateSpec& spec) {
  const int sequence = batch_.places.empty() ? 0 : batch_.places.back().sequence + 1;
  const int end = change.next.length_;
  const int rows = static_cast<int>(extension.tokens.size());
  if (extension.drafted) drafted_.push_back({sequence, static_cast<int>(batch_.places.size()), rows});
  batch_.drafted = drafted_;
  add_rows(extension, sequence);

  change.pages.resize(page_groups_.size());
  for (size_t group = 0; group < page_groups_.size(); ++group) {
    const Sequence::Pages& pages = change.next.pages_[group];
    for (const auto& page : pages.held) change.pages[group].push_back(page.get());
    batch_.page_tables[group].push_back({pages.first, change.pages[group]});
  }
  for (size_t index = 0; index < change.next.replaced_.size(); ++index) {
    RecurrentRun run{rows, change.replaced_before[index].get(), change.next.replaced_[index].get()};
    for (const Sequence& fork : change.forks) {
      if (fork.length_ == end) break;  // it shares the sequence's own buffer
      run.forks.push_back({fork.length_ - extension.sequence->length(), fork.replaced_[index].get()});
    }
    if (index < spec.recurrent_groups().size()) {
      batch_.recurrent_states.push_back({static_cast<int>(index), sequence, spec.recurrent_groups()[index].layout,
                                         run.before, run.after, std::move(run.forks)});
    } else {
      batch_.histories.resize(change.next.replaced_.size() - spec.recurrent_groups().size());
      batch_.histories[index - spec.recurrent_groups().size()].push_back(std::move(run));
    }
  }
  for (Sequence& fork : change.forks) forks_.push_back(std::move(fork));
}

void Step::set_draft(const DraftedRun& run, std::span<const int32_t> tokens) {
  if (std::ssize(tokens) != run.rows - 1)
    throw Error("set_draft: {} tokens for {} places", tokens.size(), run.rows - 1);
  std::copy(tokens.begin(), tokens.end(), batch_.tokens.begin() + run.first_row + 1);
}

std::vector<Sequence> Step::commit() noexcept {
  for (Change& change : changes_) {
    for (size_t group = 0; group < page_groups_.size(); ++group) {
      Sequence::Pages& pages = change.next.pages_[group];
      const int first = page_groups_[group].first_page(change.next.length_);
      pages.held.erase(pages.held.begin() + (divide_up(change.next.length_, kPageTokens) - pages.first),
                       pages.held.end());
      pages.held.erase(pages.held.begin(), pages.held.begin() + (first - pages.first));
      pages.first = first;
    }
    *change.target = std::move(change.next);
  }
  changes_.clear();
  batch_ = {};
  drafted_.clear();
  return std::exchange(forks_, {});
}

StatePool::StatePool(Backend& backend, StateSpec spec, size_t limit_bytes)
    : backend_(backend), spec_(std::move(spec)), buffers_(std::make_shared<BufferPool>(limit_bytes)) {}

size_t StatePool::limit_bytes() const { return buffers_->limit_bytes(); }

size_t StatePool::used_bytes() const { return buffers_->used_bytes(); }

void StatePool::release_idle() { buffers_->release_idle(); }

bool StatePool::fits(std::span<const Extension> extensions) const {
  check(extensions);
  return bytes_needed(extensions) <= limit_bytes() - used_bytes();
}

Step StatePool::reserve(std::span<const Extension> extensions) {
  if (!fits(extensions)) {
    throw Error("reserve: the step needs {} bytes of state, and {} of {} are free", bytes_needed(extensions),
                limit_bytes() - used_bytes(), limit_bytes());
  }
  Step step;
  step.page_groups_ = spec_.page_groups();
  step.batch_.page_tables.resize(spec_.page_groups().size());
  step.changes_.reserve(extensions.size());
  for (const Extension& extension : extensions)
    step.add_to_batch(step.changes_.emplace_back(prepare(extension)), extension, spec_);
  return step;
}

void StatePool::retract(Step& step, int extension, int kept) {
  const auto run = std::find_if(step.drafted_.begin(), step.drafted_.end(),
                                [&](const DraftedRun& drafted) { return drafted.sequence == extension; });
  if (run == step.drafted_.end() || kept < 1 || kept > run->rows)
    throw Error("retract: extension {} is not drafted, or cannot keep {} tokens", extension, kept);
  if (kept == run->rows) return;
  for (const auto& retraction : run->retractions) retraction(kept);

  // Nothing reads slots past the length, but a page is saved whole.
  const auto wrong = std::span(step.batch_.places).subspan(run->first_row + kept, run->rows - kept);
  for (const CacheSlot& slot : spec_.cache_slots()) {
    const int columns = slot.layout.heads * slot.layout.head_size;
    const Tensor zeros = backend_.write(std::vector<float>(wrong.size() * columns), columns);
    const CacheView cache = step.batch_.cache(spec_, slot);
    backend_.store(zeros, zeros, cache, wrong);
    // None of the blocks that they lie in is whole any more.
    if (const int size = slot.layout.index_size; size > 0)
      backend_.store_block_keys(backend_.write(std::vector<float>(wrong.size() * size), size), cache, wrong);
  }
  step.changes_[extension].next.length_ = wrong.front().slot;
  run->rows = kept;
}

std::optional<Sequence> StatePool::prefix(const Sequence& sequence, int length) const {
  if (length == sequence.length()) return sequence;
  if (length <= 0 || length > sequence.length() || !sequence.replaced_.empty()) return std::nullopt;
  for (size_t group = 0; group < sequence.pages_.size(); ++group)
    if (spec_.page_groups()[group].first_page(length) < sequence.pages_[group].first) return std::nullopt;
  return cut_pages(sequence, length);
}

Sequence StatePool::cut_pages(const Sequence& sequence, int length) const {
  Sequence cut;
  cut.length_ = length;
  cut.origin_ = sequence.origin_;
  cut.pages_.resize(sequence.pages_.size());
  for (size_t group = 0; group < sequence.pages_.size(); ++group) {
    const Sequence::Pages& all = sequence.pages_[group];
    Sequence::Pages& pages = cut.pages_[group];
    pages.first = spec_.page_groups()[group].first_page(length);
    pages.held.assign(all.held.begin() + (pages.first - all.first),
                      all.held.begin() + (divide_up(length, kPageTokens) - all.first));
  }
  return cut;
}

std::shared_ptr<Buffer> StatePool::shared_page(const Sequence& base, const StatePart& part) {
  if (part.end > base.length() || std::cmp_greater_equal(part.group, base.pages_.size())) return nullptr;
  const Sequence::Pages& pages = base.pages_[part.group];
  const int index = (part.end - 1) / kPageTokens - pages.first;
  return index < 0 ? nullptr : pages.held[index];
}

bool StatePool::fits_rebuilt(int length, const Sequence& base) const {
  size_t bytes = 0;
  for (const StatePart& part : spec_.parts(length)) bytes += shared_page(base, part) ? 0 : part.bytes;
  return bytes <= limit_bytes() - used_bytes();
}

Sequence StatePool::rebuild(int length, const Sequence& base, const std::function<void(size_t, Buffer&)>& fill) {
  if (!fits_rebuilt(length, base)) throw Error("rebuild: there is no room for the state of {} tokens", length);
  Sequence sequence;
  sequence.length_ = length;
  sequence.origin_ = buffers_;
  for (const PageGroup& group : spec_.page_groups()) sequence.pages_.push_back({.first = group.first_page(length)});
  const std::vector<StatePart> parts = spec_.parts(length);
  for (size_t index = 0; index < parts.size(); ++index) {
    const StatePart& part = parts[index];
    std::shared_ptr<Buffer> buffer = shared_page(base, part);
    if (!buffer) {
      buffer = take(part.group);
      fill(index, *buffer);
    }
    const bool is_page = std::cmp_less(part.group, sequence.pages_.size());
    (is_page ? sequence.pages_[part.group].held : sequence.replaced_).push_back(std::move(buffer));
  }
  return sequence;
}

void StatePool::check(std::span<const Extension> extensions) const {
  for (size_t index = 0; index < extensions.size(); ++index) {
    const Extension& extension = extensions[index];
    const Sequence* const sequence = extension.sequence;
    if (sequence == nullptr) throw Error("reserve: extension {} has no sequence", index);
    const size_t count = extension.tokens.size();
    if (count == 0 || count > static_cast<size_t>(kLongestSequence - sequence->length()))
      throw Error("reserve: cannot append {} tokens to a sequence of {}", count, sequence->length());
    if (extension.wanted < 0 || extension.wanted > static_cast<int>(count))
      throw Error("reserve: {} of {} rows are wanted", extension.wanted, count);
    if (extension.drafted && !extension.forks.empty())
      throw Error("reserve: extension {} has both drafted tokens and forks", index);
    int previous = sequence->length();
    for (const int fork : extension.forks) {
      if (fork <= previous || fork > length_after(extension))
        throw Error("reserve: a fork at {} is not after {} and within {}", fork, previous, length_after(extension));
      previous = fork;
    }
    for (const Extension& earlier : extensions.first(index))
      if (earlier.sequence == sequence)
        throw Error("reserve: extension {} is a duplicate of an earlier sequence", index);
    if (sequence->length() > 0 && sequence->origin_ != buffers_)
      throw Error("reserve: the sequence of extension {} belongs to another pool", index);
  }
}

size_t StatePool::bytes_needed(std::span<const Extension> extensions) const {
  size_t bytes = 0;
  for (const Extension& extension : extensions) {
    const Sequence& sequence = *extension.sequence;
    const bool begun = sequence.length() > 0;
    for (size_t group = 0; group < spec_.page_groups().size(); ++group) {
      const int copies = begun && must_copy_last(sequence.pages_[group].held, sequence.length()) ? 1 : 0;
      bytes += (pages_added(extension) + copies) * spec_.page_groups()[group].page_bytes;
    }
    const size_t inner_forks = std::count_if(extension.forks.begin(), extension.forks.end(),
                                             [&](int fork) { return fork < length_after(extension); });
    for (const size_t size : spec_.replaced_bytes()) bytes += (inner_forks + (begun ? 1 : 2)) * size;
  }
  return bytes;
}

std::shared_ptr<Buffer> StatePool::take(size_t group) { return buffers_->take(backend_, shares_[group]); }

Sequence::Pages StatePool::extend_pages(const Extension& extension, size_t group) {
  const Sequence& sequence = *extension.sequence;
  Sequence::Pages pages;
  if (sequence.length() > 0) {
    const Sequence::Pages& current = sequence.pages_[group];
    const bool shared = must_copy_last(current.held, sequence.length());  // asked before `pages` shares it too
    pages = current;
    if (shared) {
      pages.held.back() = take(group);
      backend_.copy(*current.held.back(), *pages.held.back());
    }
  }
  // A page may be saved before it is full, and must not take along whatever its memory held before.
  for (int added = pages_added(extension); added > 0; --added) backend_.clear(*pages.held.emplace_back(take(group)));
  return pages;
}

Step::Change StatePool::prepare(const Extension& extension) {
  Step::Change change{.target = extension.sequence, .replaced_before = extension.sequence->replaced_};
  change.next.length_ = length_after(extension);
  change.next.origin_ = buffers_;
  for (size_t group = 0; group < spec_.page_groups().size(); ++group)
    change.next.pages_.push_back(extend_pages(extension, group));
  const size_t first_replaced = spec_.page_groups().size();
  for (size_t group = first_replaced; group < shares_.size(); ++group) {
    if (extension.sequence->length() == 0) backend_.clear(*change.replaced_before.emplace_back(take(group)));
    change.next.replaced_.push_back(take(group));
  }
  for (const int length : extension.forks) {
    Sequence& fork = change.forks.emplace_back(cut_pages(change.next, length));
    fork.replaced_ = change.next.replaced_;
    if (length == change.next.length_) continue;
    for (size_t index = 0; index < fork.replaced_.size(); ++index) fork.replaced_[index] = take(first_replaced + index);
  }
  return change;
}

}  // namespace weir

// Every step is reserve, forward, commit:
//
//   Step step = pool.reserve(extensions);
//   Tensor hidden = model.forward(step.batch());
//   step.commit();
//
// A step with drafted tokens calls pool.retract() for those that were wrong, before it commits.
//
// Only commit() changes a sequence, and it cannot fail. A Step that is dropped without it leaves no trace.
// One thread at a time uses a pool. Sequences and steps may be dropped on any thread, and may outlive the pool.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/pinned.h"
#include "compute/backend.h"
#include "state/batch.h"
#include "state/prompt.h"
#include "state/sequence.h"
#include "state/state_spec.h"

namespace weir {

// Tokens to append to a sequence.
struct Extension {
  Sequence* sequence = nullptr;     // stays where it is until the commit
  std::span<const int32_t> tokens;  // at least one; reserve() copies them
  int wanted = 0;                   // the output of this many tokens, the last ones, is wanted
  // Lengths, ascending, at which to keep the state too. They cost no further pass over the weights.
  std::vector<int> forks;
  bool drafted = false;  // all tokens but the first may be retracted; not with forks
  std::span<const MediaSpan>
      spans;  // of the whole sequence; those with rows here are encoded, and not cut if they see themselves
};

class Step {
 public:
  Step(Step&&) = default;
  Step& operator=(Step&&) = default;
  ~Step() = default;

  // The extensions' rows, in their order.
  const Batch& batch() const { return batch_; }

  // Replaces all but the first token of a drafted run, which reserve() need not have known.
  void set_draft(const DraftedRun& run, std::span<const int32_t> tokens);

  // Call it after the forward pass. It appends the tokens, releases the pages that have left a window, and leaves the
  // step empty. It returns a sequence for each fork of each extension, in order.
  std::vector<Sequence> commit() noexcept;

 private:
  friend class StatePool;
  Step() = default;

  struct Change {
    Sequence* target;
    Sequence next;
    std::vector<Sequence> forks;
    std::vector<std::shared_ptr<Buffer>> replaced_before;
    std::vector<std::vector<Buffer*>> pages;  // by group; the batch's page tables point here
  };

  void add_rows(const Extension& extension, int sequence);
  void add_to_batch(Change& change, const Extension& extension, const StateSpec& spec);

  std::vector<PageGroup> page_groups_;
  std::vector<Change> changes_;
  std::vector<Sequence> forks_;
  std::vector<DraftedRun> drafted_;
  Batch batch_;
};

// All groups draw on one limit in bytes. Memory is allocated when it is first needed, and reused.
class StatePool : Pinned {
 public:
  StatePool(Backend& backend, StateSpec spec, size_t limit_bytes);

  const StateSpec& spec() const { return spec_; }
  size_t limit_bytes() const;
  // Held by sequences and steps. What they share counts once.
  size_t used_bytes() const;
  // Gives the memory that it keeps for reuse back to the back end.
  void release_idle();

  // Whether reserve() would stay within the limit.
  bool fits(std::span<const Extension> extensions) const;

  // Throws Error, and changes nothing, if the extensions do not fit, name a sequence twice, or continue a sequence that
  // was begun in another pool.
  Step reserve(std::span<const Extension> extensions);

  // After the forward pass, makes a drafted extension as if it had had only its first `kept` tokens, at least one.
  void retract(Step& step, int extension, int kept);

  // The sequence's first `length` tokens, if it still holds their state. Recurrent state and histories never go
  // back, and a window only within its oldest page.
  std::optional<Sequence> prefix(const Sequence& sequence, int length) const;

  // Builds a sequence of `length` tokens. It shares what it can with `base`, which is a prefix of it, and has `fill`
  // write the other parts, given by their index in StateSpec::parts(). Throws Error if they do not fit.
  Sequence rebuild(int length, const Sequence& base, const std::function<void(size_t, Buffer&)>& fill);
  bool fits_rebuilt(int length, const Sequence& base) const;

 private:
  // The pages of `sequence` that its first `length` tokens need.
  Sequence cut_pages(const Sequence& sequence, int length) const;
  // Null unless `base` holds this very part.
  static std::shared_ptr<Buffer> shared_page(const Sequence& base, const StatePart& part);
  void check(std::span<const Extension> extensions) const;
  size_t bytes_needed(std::span<const Extension> extensions) const;
  Sequence::Pages extend_pages(const Extension& extension, size_t group);
  Step::Change prepare(const Extension& extension);
  // `group` is as in StatePart.
  std::shared_ptr<Buffer> take(size_t group);

  Backend& backend_;
  StateSpec spec_;
  std::vector<std::vector<size_t>> shares_ = spec_.shares();
  std::shared_ptr<BufferPool> buffers_;
};

}  // namespace weir

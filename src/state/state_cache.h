// Keeps the state of past requests, in memory and on disk, and finds where a new one can resume.
//
// - The snapshots in memory never hold more than their budget, and give way when the pool needs room.
// - It only ever saves work: a sequence that it returns equals the one that computing the tokens would give.
// - Scopes share the budget and nothing else: what it says of some tokens depends on no other scope's tokens.
// - One thread uses it, the pool's.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "state/disk_store.h"
#include "state/parked_state.h"
#include "state/prefix_tree.h"
#include "state/state_pool.h"

namespace weir {

// Fewer tokens are computed faster than their state is copied.
inline constexpr int kShortestSnapshot = 8;

struct CacheOptions {
  size_t memory_bytes = 0;  // 0 keeps nothing
  std::optional<DiskOptions> disk;
  std::vector<ParkedSnapshot>* parked = nullptr;  // to start with; the constructor empties it
};

// Where some tokens resume, and why no later.
struct Resumption {
  Sequence sequence;
  int known = 0;          // this many of them begin a snapshot
  bool diverges = false;  // and that snapshot then has other tokens
  int evicted = 0;        // the length of a better snapshot that is gone, or 0
};

class StateCache {
 public:
  // `on_saved` is called on another thread when save_next() has something new to do. Throws LoadError.
  StateCache(Backend& backend, StatePool& pool, const CacheOptions& options, std::function<void()> on_saved);

  // Of the snapshots in memory.
  size_t size() { return tree_.snapshots().size(); }
  size_t bytes() const { return tree_.bytes(); }

  // Whether a snapshot of this many tokens would be kept.
  bool can_hold(int length) const;

  // How many of the tokens memory has the state for.
  int available(const CacheScope& scope, RowKeys keys);
  // Brings the tokens' snapshot from the disk into memory over several calls, so that resuming from it is quick. It
  // reads until `bytes` are used up, and returns whether it is done. `restoration` is empty before and afterwards.
  bool fetch(const CacheScope& scope, RowKeys keys, std::optional<Restoration>& restoration, size_t& bytes);
  // For a request, which is also the cache's unit of time. It renews the snapshots at its `boundaries`.
  Resumption resume_request(const CacheScope& scope, RowKeys keys, std::span<const int> boundaries);
  // For work that nobody has asked for yet.
  Resumption resume(const CacheScope& scope, RowKeys keys);

  // `sequence` is the state after the first sequence.length() of `keys`.
  void keep(const CacheScope& scope, RowKeys keys, Sequence sequence, SnapshotRole role);
  // Marks the snapshots along `before` that are not along `after` as the first to go.
  void supersede(const CacheScope& scope, RowKeys before, RowKeys after);

  // Evicts until `enough` holds. False if it does not even then.
  bool make_room(const std::function<bool()>& enough);

  // Starts writing a snapshot to the disk, if one is due and the writer is free.
  void save_next();
  // Returns when all that are due are written, unless another process has the folder.
  void save_all();

  // Moves all snapshots out of the pool, one by one, so that they are never held twice.
  std::vector<ParkedSnapshot> park();

 private:
  struct Evicted {
    CacheScope scope;
    int length;
    Digest keys;
  };

  void unpark(std::vector<ParkedSnapshot>& parked);
  Sequence resume_from_memory(const PrefixTree::Match& match) const;
  void resume_from_disk(const CacheScope& scope, RowKeys keys, Sequence& sequence);
  int longest_evicted(const CacheScope& scope, RowKeys keys, int beyond) const;
  void renew(Snapshot& snapshot, SnapshotRole role) const;
  void evict_one();
  Snapshot* next_unsaved();

  Backend& backend_;
  StatePool& pool_;
  const size_t budget_;
  PrefixTree tree_;
  uint64_t now_ = 0;
  std::deque<Evicted> evicted_;  // the latest, to explain misses
  std::unique_ptr<DiskStore> disk_;
};

}  // namespace weir

#include "state/state_cache.h"

#include <algorithm>
#include <utility>

namespace weir {
namespace {

// Bounds the bookkeeping, since snapshots that share all their pages cost no bytes.
constexpr size_t kMostSnapshots = 1024;

// The relative odds that a request will resume just here.
double resume_odds(const Snapshot& snapshot) {
  if (snapshot.role == SnapshotRole::superseded) return 1.0 / 64;
  if (snapshot.role == SnapshotRole::branch) return 8;
  const bool is_tip = std::all_of(snapshot.children.begin(), snapshot.children.end(),
                                  [](const Snapshot* child) { return child->role == SnapshotRole::superseded; });
  if (is_tip) return 4;
  return snapshot.role == SnapshotRole::boundary ? 2 : 1;
}

// The work that evicting it is likely to cost. Its children become worth more when it goes, so a long conversation
// thins out evenly, its old turns first.
double expected_loss(const Snapshot& snapshot, uint64_t now) {
  const auto age = static_cast<double>(now - snapshot.used_at + 1);
  return resume_odds(snapshot) * static_cast<double>(snapshot.added.size()) / age;
}

}  // namespace

StateCache::StateCache(Backend& backend, StatePool& pool, const CacheOptions& options, std::function<void()> on_saved)
    : backend_(backend), pool_(pool), budget_(options.memory_bytes) {
  if (options.disk) disk_ = std::make_unique<DiskStore>(backend, pool, *options.disk, std::move(on_saved));
  if (options.parked != nullptr) unpark(*options.parked);
}

std::vector<ParkedSnapshot> StateCache::park() {
  std::vector<std::pair<double, Snapshot*>> ranked;
  for (Snapshot& snapshot : tree_.snapshots()) {
    const auto age = static_cast<double>(now_ - snapshot.used_at + 1);
    ranked.emplace_back(resume_odds(snapshot) * snapshot.sequence.length() / age, &snapshot);
  }
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.first; });
  std::vector<ParkedSnapshot> parked;
  std::unordered_map<const Buffer*, std::shared_ptr<std::vector<std::byte>>> copies;
  for (const auto& [worth, snapshot] : ranked) {
    ParkedSnapshot copy{snapshot->scope, PrefixTree::keys_of(*snapshot), {}, snapshot->role, snapshot->used_at};
    copy.added_bytes = std::span(copy.keys).size_bytes();
    for (const Buffer* buffer : snapshot->sequence.buffers()) {
      auto& bytes = copies[buffer];
      if (!bytes) {
        bytes = std::make_shared<std::vector<std::byte>>(buffer->bytes());
        backend_.export_state(*buffer, *bytes);
        copy.added_bytes += bytes->size();
      }
      copy.parts.push_back(bytes);
    }
    parked.push_back(std::move(copy));
    tree_.remove(*snapshot);
    pool_.release_idle();
  }
  return parked;
}

// The shortest first, so that the others share their pages.
void StateCache::unpark(std::vector<ParkedSnapshot>& parked) {
  std::ranges::stable_sort(parked, std::greater(), [](const ParkedSnapshot& one) { return one.keys.size(); });
  for (; !parked.empty(); parked.pop_back()) {
    const ParkedSnapshot& next = parked.back();
    const int length = static_cast<int>(next.keys.size());
    const Sequence base = resume_from_memory(tree_.match(next.scope, next.keys));
    if (!can_hold(length) || !make_room([&] { return pool_.fits_rebuilt(length, base); })) continue;
    const auto fill = [&](size_t part, Buffer& buffer) { backend_.import_state(*next.parts.at(part), buffer); };
    Snapshot& snapshot = tree_.insert(next.scope, next.keys, pool_.rebuild(length, base, fill));
    snapshot.role = next.role;
    snapshot.used_at = next.used_at;
    now_ = std::max(now_, next.used_at);
    while (tree_.bytes() > budget_) evict_one();
  }
}

bool StateCache::can_hold(int length) const {
  return budget_ > 0 && length >= kShortestSnapshot && pool_.spec().sequence_bytes(length) <= budget_;
}

Sequence StateCache::resume_from_memory(const PrefixTree::Match& match) const {
  std::optional<Sequence> cut;
  if (match.next != nullptr && match.length >= kShortestSnapshot)
    cut = pool_.prefix(match.next->sequence, match.length);
  return cut.value_or(match.last->sequence);
}

int StateCache::available(const CacheScope& scope, RowKeys keys) {
  return resume_from_memory(tree_.match(scope, keys)).length();
}

bool StateCache::fetch(const CacheScope& scope, RowKeys keys, std::optional<Restoration>& restoration, size_t& bytes) {
  if (!disk_) return true;
  if (!restoration) {
    const Sequence base = resume_from_memory(tree_.match(scope, keys));
    const int length = disk_->longest(scope, keys);
    if (length < base.length() + kShortestSnapshot || !can_hold(length)) return true;
    if (bytes == 0) return false;
    // Resuming reads one that is this small.
    if (const size_t whole = pool_.spec().sequence_bytes(length); whole <= bytes) {
      bytes -= whole;
      return true;
    }
    if (!make_room([&] { return pool_.fits_rebuilt(length, base); })) return true;
    restoration = disk_->begin_restoring(scope, keys.first(length), base);
    if (!restoration) return false;
  }
  const bool is_sound = disk_->read_on(*restoration, bytes);
  if (is_sound && !restoration->unread.empty()) return false;
  if (is_sound) keep(scope, keys, std::move(restoration->sequence), SnapshotRole::boundary);
  restoration.reset();
  return is_sound;  // if not, a shorter one may be
}

Resumption StateCache::resume_request(const CacheScope& scope, RowKeys keys, std::span<const int> boundaries) {
  ++now_;
  Snapshot* const last = tree_.match(scope, keys).last;
  for (Snapshot* at = last; at->parent != nullptr; at = at->parent) {
    if (std::find(boundaries.begin(), boundaries.end(), at->sequence.length()) != boundaries.end())
      renew(*at, SnapshotRole::boundary);
  }
  if (last->parent != nullptr && std::exchange(last->resumed, true)) renew(*last, SnapshotRole::branch);
  return resume(scope, keys);
}

Resumption StateCache::resume(const CacheScope& scope, RowKeys keys) {
  const PrefixTree::Match match = tree_.match(scope, keys);
  Resumption found{.sequence = resume_from_memory(match), .known = match.length};
  found.diverges = match.length > 0 && match.length < std::ssize(keys) && !match.last->children.empty();
  renew(*match.last, SnapshotRole::passing);
  if (disk_) resume_from_disk(scope, keys, found.sequence);
  if (found.sequence.length() > found.known) {
    found.known = found.sequence.length();
    found.diverges = false;
  }
  found.evicted = longest_evicted(scope, keys, found.sequence.length());
  return found;
}

void StateCache::resume_from_disk(const CacheScope& scope, RowKeys keys, Sequence& sequence) {
  // Each round that fails forgets a snapshot.
  while (true) {
    const int length = disk_->longest(scope, keys);
    if (length < sequence.length() + kShortestSnapshot) return;
    if (!make_room([&] { return pool_.fits_rebuilt(length, sequence); })) return;
    if (std::optional<Sequence> restored = disk_->restore(scope, keys.first(length), sequence)) {
      sequence = std::move(*restored);
      return keep(scope, keys, sequence, SnapshotRole::boundary);
    }
  }
}

int StateCache::longest_evicted(const CacheScope& scope, RowKeys keys, int beyond) const {
  const PrefixDigests digests({}, keys);
  int longest = 0;
  for (const Evicted& gone : evicted_) {
    if (gone.scope != scope || gone.length <= std::max(beyond, longest) || gone.length > digests.length()) continue;
    if (digests.of_first(gone.length) == gone.keys) longest = gone.length;
  }
  return longest;
}

void StateCache::renew(Snapshot& snapshot, SnapshotRole role) const {
  snapshot.role = std::max(snapshot.role, role);
  snapshot.used_at = now_;
  // One that the disk has already is only marked as used there.
  snapshot.unsaved = snapshot.role >= SnapshotRole::boundary;
}

void StateCache::keep(const CacheScope& scope, RowKeys keys, Sequence sequence, SnapshotRole role) {
  const int length = sequence.length();
  if (!can_hold(length)) return;
  renew(tree_.insert(scope, keys.first(length), std::move(sequence)), role);
  while (tree_.bytes() > budget_ || tree_.snapshots().size() > kMostSnapshots) evict_one();
}

void StateCache::supersede(const CacheScope& scope, RowKeys before, RowKeys after) {
  const int shared = static_cast<int>(common_length(before, after));
  for (Snapshot* at = tree_.match(scope, before).last; at->sequence.length() > shared; at = at->parent) {
    if (at->role == SnapshotRole::branch) continue;
    at->role = SnapshotRole::superseded;
    at->unsaved = false;
  }
}

void StateCache::evict_one() {
  std::list<Snapshot>& all = tree_.snapshots();
  Snapshot& victim = *std::min_element(all.begin(), all.end(), [&](const Snapshot& first, const Snapshot& second) {
    return expected_loss(first, now_) < expected_loss(second, now_);
  });
  const std::vector<RowKey> keys = PrefixTree::keys_of(victim);
  const int length = victim.sequence.length();
  evicted_.push_back({victim.scope, length, PrefixDigests({}, keys).of_first(length)});
  if (evicted_.size() > kMostSnapshots) evicted_.pop_front();
  tree_.remove(victim);
}

bool StateCache::make_room(const std::function<bool()>& enough) {
  while (!enough()) {
    if (tree_.snapshots().empty()) {
      if (disk_) disk_->wait_until_written();
      return enough();
    }
    evict_one();
  }
  return true;
}

Snapshot* StateCache::next_unsaved() {
  for (Snapshot& snapshot : tree_.snapshots())
    if (snapshot.unsaved) return &snapshot;
  return nullptr;
}

void StateCache::save_next() {
  if (!disk_ || !disk_->is_free()) return;
  Snapshot* const snapshot = next_unsaved();
  if (snapshot == nullptr) return;
  snapshot->unsaved = false;
  disk_->save(snapshot->scope, PrefixTree::keys_of(*snapshot), snapshot->sequence);
}

void StateCache::save_all() {
  if (!disk_) return;
  disk_->wait_until_written();
  while (next_unsaved() != nullptr && disk_->prepare_to_save()) {
    save_next();
    disk_->wait_until_written();
  }
}

}  // namespace weir

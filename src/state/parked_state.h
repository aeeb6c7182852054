// The snapshots of a model that is not loaded, as plain bytes in the host's memory.
#pragma once

#include <memory>
#include <vector>

#include "state/prefix_tree.h"

namespace weir {

struct ParkedSnapshot {
  CacheScope scope;
  std::vector<RowKey> keys;
  std::vector<std::shared_ptr<const std::vector<std::byte>>> parts;  // as in StateSpec::parts(); some are shared
  SnapshotRole role;
  uint64_t used_at;
  size_t added_bytes;  // that no snapshot before it has
};

struct ParkedState {
  Digest identity;                        // only a model with the same one may take them
  std::vector<ParkedSnapshot> snapshots;  // the most useful first

  size_t bytes() const {
    size_t sum = 0;
    for (const ParkedSnapshot& snapshot : snapshots) sum += snapshot.added_bytes;
    return sum;
  }

  void shrink_to(size_t most_bytes) {
    for (size_t left = bytes(); left > most_bytes; snapshots.pop_back()) left -= snapshots.back().added_bytes;
  }
};

}  // namespace weir

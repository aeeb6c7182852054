// Towers are bound under the keys and the names of llama.cpp's mmproj files. These help a family to respell others.
#pragma once

#include <initializer_list>
#include <string_view>
#include <utility>

#include "formats/checkpoint.h"

namespace weir {

inline constexpr const char* kProjectorArchitecture = "clip";
// A bool, false when absent. True: the weights are laid out as in a snapshot, where the converter reorders some.
inline constexpr const char* kSnapshotLayout = "weir.snapshot_layout";

using Respellings = std::initializer_list<std::pair<std::string_view, std::string_view>>;

class TowerSpelling {
 public:
  explicit TowerSpelling(const Checkpoint& stored);

  bool is_snapshot() const;
  const Metadata& stored() const { return stored_.metadata; }
  bool has_tensors(std::string_view prefix) const;

  // The keys that it writes are given without their "clip.".
  void set(std::string_view key, Metadata::Value value);
  // Those of the stored keys, the first of each pair, that are there.
  void copy(Respellings keys);
  // Refuses a stored key unless it is absent or has this value.
  void require(std::string_view key, const Metadata::Value& value) const;
  // Takes the tensors whose names start with `prefix`. Each replacement applies in turn, to the first match in a name.
  void rename(std::string_view prefix, Respellings replacements);
  // And the others as they are.
  Checkpoint finish() &&;

 private:
  Checkpoint stored_;
  Checkpoint spelt_;
};

}  // namespace weir

#include "models/towers/spelling.h"

#include <boost/algorithm/string/replace.hpp>

#include "base/error.h"
#include "formats/snapshot/snapshot.h"

namespace weir {

TowerSpelling::TowerSpelling(const Checkpoint& stored)
    : stored_(stored), spelt_{.metadata = Metadata(stored.source())} {
  spelt_.metadata.set("general.architecture", kProjectorArchitecture);
  spelt_.metadata.set(kSnapshotLayout, is_snapshot());
  // Ollama's keys differ from the converter's by their first word.
  for (const std::string& key : stored.metadata.members(stored.architecture()))
    set(key, stored.metadata.entries().at(stored.architecture() + "." + key));
}

bool TowerSpelling::is_snapshot() const { return stored_.architecture() == kSnapshotTowers; }

bool TowerSpelling::has_tensors(std::string_view prefix) const {
  const auto first = stored_.tensors.lower_bound(prefix);
  return first != stored_.tensors.end() && first->first.starts_with(prefix);
}

void TowerSpelling::set(std::string_view key, Metadata::Value value) {
  spelt_.metadata.set(fmt::format("{}.{}", kProjectorArchitecture, key), std::move(value));
}

void TowerSpelling::copy(Respellings keys) {
  for (const auto& [from, to] : keys)
    if (const auto entry = stored().entries().find(from); entry != stored().entries().end()) set(to, entry->second);
}

void TowerSpelling::require(std::string_view key, const Metadata::Value& value) const {
  if (!stored().contains(key)) return;
  const auto* const number = std::get_if<double>(&value);
  if (number != nullptr ? stored().get<float>(key) != static_cast<float>(*number)
                        : stored().entries().find(key)->second != value)
    throw LoadError("{}: {} has a value that is not supported", stored_.source(), key);
}

void TowerSpelling::rename(std::string_view prefix, Respellings replacements) {
  while (has_tensors(prefix)) {
    auto tensor = stored_.tensors.extract(stored_.tensors.lower_bound(prefix));
    for (const auto& [from, to] : replacements) boost::replace_first(tensor.key(), from, to);
    if (const auto result = spelt_.tensors.insert(std::move(tensor)); !result.inserted)
      throw LoadError("{}: tensor {} appears under two names", stored_.source(), result.node.key());
  }
}

Checkpoint TowerSpelling::finish() && {
  rename("", {});
  return std::move(spelt_);
}

}  // namespace weir

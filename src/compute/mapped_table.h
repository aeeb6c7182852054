#pragma once

#include <span>

#include "compute/backend.h"

namespace weir {

// An embedding table is read a row a token, so on every back end it stays where it lies. A large one is never
// resident for long.
class MappedTable final : public Table {
 public:
  explicit MappedTable(const WeightData& data);

  void require_rows(std::span<const int32_t> tokens) const;
  // `values` has room for one row.
  void look_up(int32_t token, float scale, float* values) const;

 private:
  WeightData source_;
};

}  // namespace weir

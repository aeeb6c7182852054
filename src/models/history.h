// For a layer that looks a few rows back, across the start of a step.
#pragma once

#include <span>
#include <vector>

#include "compute/backend.h"
#include "state/batch.h"

namespace weir {

class History {
 public:
  // `rows` has one for each row of the batch. It saves each sequence's last ones, for forks and retractions too.
  History(Backend& ops, const Batch& batch, const HistorySlot& slot, const Tensor& rows);

  // -> what came `distance` rows, at most slot.rows, before each of the batch's rows, or before each of `some`
  Tensor before(int distance) const;
  Tensor before(int distance, std::span<const int> some) const;

 private:
  Backend& ops_;
  Tensor all_;               // for each sequence, its saved rows and then its new ones
  std::vector<int> places_;  // in that, of each of the batch's rows
};

}  // namespace weir

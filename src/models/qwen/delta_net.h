// The only layer that declares recurrent state, and the only one that reads it.
#pragma once

#include <memory>
#include <string>

#include "models/binder.h"
#include "models/pass.h"

namespace weir {

class GatedDeltaNet {
 public:
  GatedDeltaNet(Binder& binder, const std::string& block, bool writes_last_state, StateSpec& state);

  // `input` is [rows, width] -> [rows left in the pass, width]
  Tensor run(Pass& pass, const Tensor& input) const;

 private:
  void log_inputs(Backend& ops, const DeltaNetInputs& inputs, const RecurrentRun& run, DraftedRun& drafted) const;

  RecurrentSlot slot_;
  bool writes_last_state_;
  std::unique_ptr<Matrix> mixed_;
  std::unique_ptr<Matrix> gate_;
  std::unique_ptr<Matrix> decay_;
  std::unique_ptr<Matrix> strength_;
  DeltaNetWeights weights_;
  std::unique_ptr<Matrix> output_;
};

}  // namespace weir

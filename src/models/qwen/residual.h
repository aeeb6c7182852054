// How a block reads the residual stream and adds to it. With one stream it reads a norm. Qwen4 has several: a mixer
// gates their norms and takes the mean, and says how much of the block's output each of them gets.
#pragma once

#include <memory>
#include <string>

#include "models/binder.h"
#include "models/pass.h"

namespace weir {

int count_streams(const Settings& settings);
// [rows, width] -> [rows, streams * width]
Tensor repeat_for_streams(Backend& ops, const Tensor& x, int streams);

class Residual {
 public:
  // `norm` names the weight for one stream, and `mixer` starts the names of those for several.
  static Residual of_block(Binder& binder, const std::string& norm, const std::string& mixer);
  // One that is only read.
  static Residual last(Binder& binder, const std::string& norm, const std::string& mixer);

  // [rows, streams * width] -> [rows, width]
  Tensor read(Backend& ops, const Tensor& x) const { return mix(ops, x).input; }

  // `block` takes [rows, width], and may drop rows from the pass.
  template <typename Block>
  void around(Pass& pass, const Block& block) const {
    const Mixed mixed = mix(pass.ops, pass.x);
    const Tensor output = block(mixed.input);
    if (mixed.shares) {
      pass.ops.add_to_streams(pass.x, output, pass.rows_left(mixed.shares));
    } else {
      pass.ops.add(pass.x, output);
    }
  }

 private:
  struct Mixed {
    Tensor input;
    Tensor shares = {};  // [rows, streams]
  };

  Mixed mix(Backend& ops, const Tensor& x) const;

  int streams_ = 1;
  Norm norm_;
  std::unique_ptr<Matrix> down_;    // [rank, streams * width]
  std::unique_ptr<Matrix> up_;      // [streams * width, rank]
  std::unique_ptr<Matrix> inject_;  // [streams, streams * width], or null
};

}  // namespace weir

// One pass of an encoder over some passages. Keys and values are kept for one layer at a time.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "compute/backend.h"

namespace weir {

// Passages, one after another.
struct PassageRows {
  std::vector<int32_t> tokens;
  std::vector<int32_t> types;  // of each token: 1 in the second text of BERT's pairs, or else 0
  std::vector<int> lengths;    // each at least 1
};

class EncoderPass {
 public:
  // They are kept from pass to pass.
  using Pages = std::vector<std::shared_ptr<Buffer>>;

  EncoderPass(Backend& backend, const PassageRows& passages, Pages& pages);

  // With a radius, a row sees only this many slots on each side. All are [rows, heads * head_size].
  Tensor attend(const Tensor& queries, const Tensor& keys, const Tensor& values, int head_size, float scale,
                std::optional<int> radius = {});

  Backend& ops;
  const PassageRows& rows;
  std::vector<RowPlace> places;  // each sees all of its passage

 private:
  Pages& pages_;
};

}  // namespace weir

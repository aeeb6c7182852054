// The state after some tokens. What a Sequence holds for its positions is never written again, so a copy is a fork: it
// shares every buffer, takes nothing from the pool, and neither side can change the other.
#pragma once

#include <algorithm>
#include <iterator>
#include <memory>
#include <vector>

#include "compute/tensor.h"

namespace weir {

class BufferPool;

// Starts empty, grows through StatePool::reserve, and gives its memory back when it is destroyed or assigned to.
class Sequence {
 public:
  int length() const { return origin_ ? length_ : 0; }

  // In the order of StateSpec::parts().
  std::vector<const Buffer*> buffers() const {
    std::vector<const Buffer*> buffers;
    const auto add = [&](const std::vector<std::shared_ptr<Buffer>>& held) {
      std::transform(held.begin(), held.end(), std::back_inserter(buffers), [](const auto& one) { return one.get(); });
    };
    for (const Pages& pages : pages_) add(pages.held);
    add(replaced_);
    return buffers;
  }

 private:
  friend class StatePool;
  friend class Step;

  struct Pages {
    int first = 0;
    std::vector<std::shared_ptr<Buffer>> held;
  };

  int length_ = 0;
  std::shared_ptr<const BufferPool> origin_;  // null when empty, so a move leaves an empty sequence
  // From the first commit on: one entry for each page group, and for each of StateSpec::replaced_bytes().
  std::vector<Pages> pages_;
  std::vector<std::shared_ptr<Buffer>> replaced_;
};

}  // namespace weir

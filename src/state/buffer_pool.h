// Buffers in use and buffers kept for reuse never exceed the limit together.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "compute/backend.h"

namespace weir {

class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  explicit BufferPool(size_t limit_bytes) : limit_bytes_(limit_bytes) {}

  size_t limit_bytes() const { return limit_bytes_; }
  size_t used_bytes() const;

  // The contents are unspecified, and the buffer comes back when its last reference goes. The caller has checked that
  // it fits within the limit. `shares` are as for Backend::allocate_shares().
  std::shared_ptr<Buffer> take(Backend& backend, const std::vector<size_t>& shares);
  void release_idle();

 private:
  // A buffer moves between lists with its node, so giving it back allocates nothing and cannot fail.
  using Buffers = std::list<std::shared_ptr<Buffer>>;
  struct Loan;

  void make_room(size_t bytes);

  const size_t limit_bytes_;
  mutable std::mutex mutex_;
  size_t used_bytes_ = 0;
  size_t allocated_bytes_ = 0;
  std::map<std::vector<size_t>, Buffers> idle_;  // by their shares
};

}  // namespace weir

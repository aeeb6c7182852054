#include "state/buffer_pool.h"

#include <numeric>

namespace weir {

struct BufferPool::Loan {
  std::shared_ptr<BufferPool> pool;
  Buffers* home = nullptr;
  Buffers buffer;  // one, once the loan is made

  ~Loan() {
    if (buffer.empty()) return;
    const std::lock_guard lock(pool->mutex_);
    pool->used_bytes_ -= buffer.front()->bytes();
    home->splice(home->begin(), buffer);
  }
};

size_t BufferPool::used_bytes() const {
  const std::lock_guard lock(mutex_);
  return used_bytes_;
}

std::shared_ptr<Buffer> BufferPool::take(Backend& backend, const std::vector<size_t>& shares) {
  const size_t bytes = std::reduce(shares.begin(), shares.end());
  const auto loan = std::make_shared<Loan>();
  loan->pool = shared_from_this();

  const std::lock_guard lock(mutex_);
  Buffers& idle = idle_[shares];
  if (idle.empty()) {
    make_room(bytes);
    idle.push_back(backend.allocate_shares(shares));
    allocated_bytes_ += bytes;
  }
  loan->home = &idle;
  loan->buffer.splice(loan->buffer.end(), idle, idle.begin());
  used_bytes_ += bytes;
  return {loan, loan->buffer.front().get()};
}

void BufferPool::release_idle() {
  const std::lock_guard lock(mutex_);
  make_room(limit_bytes_);
}

void BufferPool::make_room(size_t bytes) {
  for (auto& [shares, idle] : idle_) {
    while (!idle.empty() && allocated_bytes_ + bytes > limit_bytes_) {
      allocated_bytes_ -= idle.back()->bytes();
      idle.pop_back();
    }
  }
}

}  // namespace weir

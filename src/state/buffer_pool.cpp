#include "state/buffer_pool.h"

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

std::shared_ptr<Buffer> BufferPool::take(Backend& backend, size_t bytes) {
  const auto loan = std::make_shared<Loan>();
  loan->pool = shared_from_this();

  const std::lock_guard lock(mutex_);
  Buffers& idle = idle_[bytes];
  if (idle.empty()) {
    make_room(bytes);
    idle.push_back(backend.allocate(bytes));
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
  for (auto& [size, idle] : idle_) {
    while (!idle.empty() && allocated_bytes_ + bytes > limit_bytes_) {
      idle.pop_back();
      allocated_bytes_ -= size;
    }
  }
}

}  // namespace weir

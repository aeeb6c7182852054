#include "compute/cpu/expert_reader.h"

#include <algorithm>
#include <utility>

#include "base/os/mapped_file.h"
#include "compute/expert_staging.h"

namespace weir::cpu {
namespace {

// They only wait for the disk, which needs several requests at once to reach its speed.
constexpr size_t kReadingThreads = 8;

}  // namespace

void ExpertReader::add(const std::shared_ptr<StreamedStack>& stack) {
  if (const auto earlier = std::exchange(newest_, stack).lock()) earlier->next = stack;
  while (threads_.size() < kReadingThreads) threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
}

void ExpertReader::want(std::span<const StoredExpert> wanted) {
  wanted = wanted.first(std::min<size_t>(wanted.size(), kStagedMatrices));
  std::unique_lock lock(mutex_);
  for (Slot& slot : slots_) {
    if (!slot.content.stack || std::find(wanted.begin(), wanted.end(), slot.content) != wanted.end()) continue;
    if (std::erase(queue_, &slot) == 0) done_.wait(lock, [&] { return slot.is_done; });
    slot.content = {};
  }
  for (const StoredExpert& one : wanted) {
    if (std::any_of(slots_.begin(), slots_.end(), [&](const Slot& slot) { return slot.content == one; })) continue;
    const auto free = std::find_if(slots_.begin(), slots_.end(), [](const Slot& slot) { return !slot.content.stack; });
    Slot& slot = free == slots_.end() ? slots_.emplace_back() : *free;
    queue_.push_back(&slot);
    slot.content = one;
    slot.is_done = false;
    slot.failure = nullptr;
    queued_.notify_one();
  }
}

const std::byte* ExpertReader::wait(const StoredExpert& wanted) {
  std::unique_lock lock(mutex_);
  Slot& slot = *std::find_if(slots_.begin(), slots_.end(), [&](const Slot& one) { return one.content == wanted; });
  done_.wait(lock, [&] { return slot.is_done; });
  if (!slot.failure) return slot.bytes;
  // Whoever wants one of them next tries again.
  const std::exception_ptr failure = slot.failure;
  lock.unlock();
  want({});
  std::rethrow_exception(failure);
}

void ExpertReader::serve(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (queued_.wait(lock, stop, [&] { return !queue_.empty(); }) && !stop.stop_requested()) {
    Slot& slot = *queue_.front();
    queue_.pop_front();
    const WeightData& source = slot.content.stack->source;
    const std::span stored(source.matrices[slot.content.expert], source.rows * row_bytes(source.type, source.columns));
    lock.unlock();
    try {
      const size_t bytes = stored.size() + MappedFile::kDirectSlack;
      if (!slot.room || slot.room->bytes() < bytes) slot.room = std::make_unique<HostBuffer>(bytes);
      slot.bytes = MappedFile::holding(stored.data())->read_directly(stored, {slot.room->data(), bytes});
    } catch (...) {
      slot.failure = std::current_exception();
    }
    lock.lock();
    slot.is_done = true;
    done_.notify_all();
  }
}

}  // namespace weir::cpu

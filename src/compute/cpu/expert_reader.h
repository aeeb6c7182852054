// Reads absent experts from their files, on threads of its own, while the others compute.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "base/pinned.h"
#include "compute/cpu/memory.h"
#include "compute/cpu/residency.h"
#include "compute/weights.h"

namespace weir::cpu {

// A stack of which only some matrices are in memory.
struct StreamedStack {
  const WeightData source;
  Residency residency;
  std::weak_ptr<StreamedStack> next = {};  // in the order of loading, which is that of use
};

struct StoredExpert {
  std::shared_ptr<StreamedStack> stack;
  int expert = 0;

  bool operator==(const StoredExpert&) const = default;
};

class ExpertReader : Pinned {
 public:
  void add(const std::shared_ptr<StreamedStack>& stack);

  // Starts on the first kStagedMatrices of these, in order, and drops all others that it holds.
  void want(std::span<const StoredExpert> wanted);
  // One of those, as its file has it, for as long as it stays wanted. Throws Error if it cannot be read.
  const std::byte* wait(const StoredExpert& wanted);

 private:
  struct Slot {
    StoredExpert content;  // without a stack if the slot is free
    bool is_done = true;
    const std::byte* bytes = nullptr;
    std::exception_ptr failure;
    std::unique_ptr<HostBuffer> room;
  };

  void serve(const std::stop_token& stop);

  std::weak_ptr<StreamedStack> newest_;
  std::mutex mutex_;
  std::condition_variable_any queued_;
  std::condition_variable done_;
  std::deque<Slot> slots_;
  std::deque<Slot*> queue_;
  std::vector<std::jthread> threads_;  // last, so that they stop first
};

}  // namespace weir::cpu

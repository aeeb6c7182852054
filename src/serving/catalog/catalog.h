// The models of one machine: it loads them on demand, and unloads them to make room. Any thread may use it.
//
// - One thread of its own loads and unloads, in the order in which requests came. All that wait for a model get it
//   together, before it can leave again.
// - A model leaves only when nobody uses it: an idle one if there is any, and the least recently used first. One that
//   has to leave takes no new requests, so no request waits for ever.
// - A model that leaves parks its snapshots, and takes them back when it returns.
#pragma once

#include <chrono>
#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <thread>

#include "serving/catalog/library.h"
#include "serving/catalog/loaded_model.h"

namespace weir {

// How long an idle model stays. A negative time is for ever.
using Stay = std::chrono::milliseconds;
inline constexpr Stay kForEver(-1);

struct CatalogOptions {
  int threads = 0;
  // It is loaded at once, and answers to unknown names.
  std::optional<ModelRecipe> default_model;
  LibraryOptions library;
  std::function<ModelRecipe(const LibraryEntry&)> recipe_for;  // the others
  int most_loaded = 0;                                         // 0 is no limit
  Stay stay = kForEver;
};

// The message lists the known names.
class UnknownModelError : public RequestError {
 public:
  using RequestError::RequestError;
};

// Logs the cause, and gives an UnavailableError. Clients read that, so it leaves out the model's folder.
std::exception_ptr failure_to_load(const LibraryEntry& entry, const std::exception& cause);

// The model stays loaded until it is dropped, which has to be before the catalog is.
using Lease = std::shared_ptr<const LoadedModel>;

struct ResidentModel {
  LibraryEntry entry;
  Lease model;
  std::optional<Stay> time_left;
};

class Catalog : Pinned {
 public:
  // Throws LoadError, or what the default model's recipe does.
  explicit Catalog(CatalogOptions options);

  const Library& library() const { return library_; }
  bool has_default() const { return options_.default_model.has_value(); }

  // These three throw UnknownModelError.
  LibraryEntry find(std::string_view name) const;
  // Waits until the model is loaded. `stay` holds until it is unloaded. Also throws UnavailableError if it cannot be
  // loaded, and CancelledError.
  Lease acquire(std::string_view name, const std::stop_token& cancel, std::optional<Stay> stay = {});
  // Returns when the model is unloaded, or at once if that has to wait for its requests.
  void release(std::string_view name);

  // Looking at them is no use of them.
  std::vector<ResidentModel> residents();
  // Throws LoadError.
  ModelRecipe recipe_of(const LibraryEntry& entry) const;

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  struct Slot {
    LibraryEntry entry;
    std::unique_ptr<LoadedModel> model;
    int users = 0;
    bool is_leaving = false;
    Clock::time_point used_at;
    Stay stay = kForEver;
    // The keeper's own.
    ParkedState parked;
    Machine::Claim parked_memory;

    bool is_open() const { return model && !is_leaving; }
    // When it is to be unloaded, if nobody comes.
    std::optional<Clock::time_point> expiry() const {
      return model && users == 0 && stay >= Stay(0) ? std::optional(used_at + stay) : std::nullopt;
    }
  };

  struct Waiter {
    Slot& slot;
    bool is_granted = false;
    std::exception_ptr failure = nullptr;
  };

  // These need the lock. Those that take it let go of it for a while.
  Slot& slot_of(const LibraryEntry& entry);
  Lease lease_of(Slot& slot, bool counts_as_use);
  void grant();
  void keep(const std::stop_token& stop);
  std::optional<Clock::time_point> next_expiry() const;
  void load(Slot& slot, Lock& lock);
  void unload(Slot& slot, Lock& lock);
  bool evict_model(Lock& lock);
  bool evict_snapshots();
  void limit_parked(size_t most_bytes);

  const CatalogOptions options_;
  Machine machine_;
  const Library library_;

  std::mutex mutex_;  // guards the rest
  std::condition_variable_any changed_;
  std::map<std::string, Slot, std::less<>> slots_;
  std::list<Waiter*> waiters_;
  std::jthread keeper_;
};

}  // namespace weir

#include "serving/catalog/catalog.h"

#include <algorithm>
#include <boost/algorithm/string/erase.hpp>

#include "base/cancellation.h"
#include "base/log.h"
#include "base/os/resources.h"
#include "base/utf8.h"
#include "engine/loading/memory_plan.h"
#include "engine/loading/read_model.h"

namespace weir {
namespace {

LibraryOptions with_default(const CatalogOptions& options) {
  LibraryOptions library = options.library;
  if (const auto& recipe = options.default_model)
    library.named.insert(library.named.begin(), {recipe->source.name, recipe->source.engine.model});
  return library;
}

// A model whose files have changed, or whose device is lost, has nothing to keep.
ParkedState park_snapshots(const LoadedModel& model) try {
  return model.generates() ? model.generator().engine.park() : ParkedState();
} catch (const std::exception& failure) {
  logger().warn("dropping the snapshots of {}: {}", model.name, failure.what());
  return {};
}

}  // namespace

std::exception_ptr failure_to_load(const LibraryEntry& entry, const std::exception& cause) {
  logger().error("cannot load {}: {}", entry.name, cause.what());
  const std::string folder = entry.path.parent_path() / "";
  return std::make_exception_ptr(UnavailableError("{} cannot be loaded: {}", entry.name,
                                                  boost::erase_all_copy(std::string(cause.what()), folder)));
}

Catalog::Catalog(CatalogOptions options)
    : options_(std::move(options)), machine_(options_.threads), library_(with_default(options_)) {
  if (const auto& recipe = options_.default_model) {
    Slot& slot = slot_of({recipe->source.name, recipe->source.engine.model});
    slot.model = std::make_unique<LoadedModel>(machine_, *recipe);
    slot.used_at = Clock::now();
  }
  keeper_ = std::jthread([this](const std::stop_token& stop) { keep(stop); });
}

LibraryEntry Catalog::find(std::string_view name) const {
  std::optional<LibraryEntry> found = library_.find(name);
  if (const auto& recipe = options_.default_model) {
    // Under its name among the downloads, it is still one model.
    std::error_code absent;
    const bool is_default =
        !found || (found->origin != ModelOrigin::named && equivalent(found->path, recipe->source.engine.model, absent));
    if (is_default) return {recipe->source.name, recipe->source.engine.model};
  }
  if (found) return std::move(*found);
  std::vector<std::string> names;
  for (const LibraryEntry& entry : library_.list()) names.push_back(entry.name);
  const std::string known = names.empty() ? "there is none yet" : fmt::format("there are: {}", fmt::join(names, ", "));
  if (name.empty()) throw UnknownModelError("the request names no model; {}", known);
  throw UnknownModelError("model {} not found; {}", quote(name), known);
}

ModelRecipe Catalog::recipe_of(const LibraryEntry& entry) const {
  const auto& usual = options_.default_model;
  return usual && usual->source.name == entry.name ? *usual : options_.recipe_for(entry);
}

Catalog::Slot& Catalog::slot_of(const LibraryEntry& entry) {
  Slot& slot = slots_[entry.name];
  if (!slot.model) {
    slot.entry = entry;
    slot.stay = options_.stay;
  }
  return slot;
}

Lease Catalog::lease_of(Slot& slot, bool counts_as_use) {
  return {slot.model.get(), [this, &slot, counts_as_use](const LoadedModel* /*model*/) {
            const std::lock_guard lock(mutex_);
            --slot.users;
            if (counts_as_use) slot.used_at = Clock::now();
            changed_.notify_all();
          }};
}

Lease Catalog::acquire(std::string_view name, const std::stop_token& cancel, std::optional<Stay> stay) {
  Lock lock(mutex_);
  const auto known = slots_.find(name);
  Slot* slot = known != slots_.end() && known->second.is_open() ? &known->second : nullptr;
  if (slot == nullptr) {
    lock.unlock();
    const LibraryEntry entry = find(name);
    lock.lock();
    slot = &slot_of(entry);
  }
  Waiter waiter{*slot};
  waiters_.push_back(&waiter);
  grant();
  if (!changed_.wait(lock, cancel, [&] { return waiter.is_granted || waiter.failure; })) {
    waiters_.remove(&waiter);
    throw CancelledError();
  }
  if (waiter.failure) std::rethrow_exception(waiter.failure);
  slot->used_at = Clock::now();
  slot->stay = stay.value_or(slot->stay);
  lock.unlock();
  return lease_of(*slot, true);
}

void Catalog::release(std::string_view name) {
  const LibraryEntry entry = find(name);
  Lock lock(mutex_);
  Slot& slot = slot_of(entry);
  if (!slot.model) return;
  slot.stay = Stay(0);
  changed_.notify_all();
  changed_.wait(lock, [&] { return !slot.model || slot.users > 0 || slot.stay != Stay(0); });
}

std::vector<ResidentModel> Catalog::residents() {
  std::vector<ResidentModel> found;
  std::vector<Slot*> slots;
  {
    const std::lock_guard lock(mutex_);
    found.reserve(slots_.size());
    slots.reserve(slots_.size());
    for (auto& [key, slot] : slots_) {
      if (!slot.model) continue;
      const Stay idle = slot.users > 0 ? Stay(0) : duration_cast<Stay>(Clock::now() - slot.used_at);
      found.push_back({slot.entry, nullptr, slot.stay < Stay(0) ? std::nullopt : std::optional(slot.stay - idle)});
      slots.push_back(&slot);
    }
    for (Slot* slot : slots) ++slot->users;
  }
  for (size_t index = 0; index < slots.size(); ++index) found[index].model = lease_of(*slots[index], false);
  return found;
}

void Catalog::grant() {
  std::erase_if(waiters_, [](Waiter* waiter) {
    waiter->is_granted = waiter->slot.is_open();
    waiter->slot.users += waiter->is_granted ? 1 : 0;
    return waiter->is_granted;
  });
  changed_.notify_all();
}

std::optional<Catalog::Clock::time_point> Catalog::next_expiry() const {
  std::optional<Clock::time_point> first;
  for (const auto& [key, slot] : slots_) {
    if (const auto expiry = slot.expiry()) first = std::min(first.value_or(*expiry), *expiry);
  }
  return first;
}

void Catalog::keep(const std::stop_token& stop) {
  Lock lock(mutex_);
  while (!stop.stop_requested()) {
    for (auto& [key, slot] : slots_)
      if (const auto due = slot.expiry(); due && *due <= Clock::now()) unload(slot, lock);
    if (!waiters_.empty()) {
      load(waiters_.front()->slot, lock);
      continue;
    }
    const auto expiry = next_expiry();
    changed_.wait_until(lock, stop, expiry.value_or(Clock::now() + std::chrono::hours(1)),
                        [&] { return !waiters_.empty() || next_expiry() != expiry; });
  }
}

void Catalog::load(Slot& slot, Lock& lock) {
  const LibraryEntry entry = slot.entry;
  const auto is_full = [&] {
    const auto is_loaded = [](const auto& named) { return named.second.model != nullptr; };
    return options_.most_loaded > 0 && std::ranges::count_if(slots_, is_loaded) >= options_.most_loaded;
  };
  // So that making room cannot drop them.
  ParkedState parked = std::exchange(slot.parked, {});
  slot.parked_memory.reset();
  std::unique_ptr<LoadedModel> model;
  std::exception_ptr failure;
  lock.unlock();
  try {
    logger().info("loading {}", entry.name);
    ModelRecipe recipe = recipe_of(entry);
    // No model leaves for one that cannot even be read.
    Checkpoint checkpoint = read_model(recipe.source.engine.model, recipe.source.engine);
    is_encoder(checkpoint);  // throws for a family that weir lacks
    for (Lock again(mutex_); is_full();) evict_model(again);
    recipe.source.engine.make_room = [this] {
      Lock again(mutex_);
      return evict_model(again) || evict_snapshots();
    };
    model = std::make_unique<LoadedModel>(machine_, recipe, std::move(checkpoint), &parked);
  } catch (const std::exception& cause) {
    failure = failure_to_load(entry, cause);
  }
  lock.lock();
  slot.model = std::move(model);
  slot.used_at = Clock::now();
  if (failure) {
    slot.parked = std::move(parked);
    slot.parked_memory = machine_.hold(slot.parked.bytes());
    std::erase_if(waiters_, [&](Waiter* waiter) {
      if (&waiter->slot == &slot) waiter->failure = failure;
      return &waiter->slot == &slot;
    });
  }
  grant();
}

void Catalog::unload(Slot& slot, Lock& lock) {
  std::unique_ptr<LoadedModel> model = std::move(slot.model);
  const size_t budget = model->generates() ? model->generator().engine.facts().cache_bytes : SIZE_MAX;
  slot.is_leaving = false;
  changed_.notify_all();
  lock.unlock();
  ParkedState parked = park_snapshots(*model);
  logger().info("unloading {}, and keeping {} of its snapshots", model->name, format_memory(parked.bytes()));
  model.reset();
  release_freed_memory();
  lock.lock();
  slot.parked = std::move(parked);
  limit_parked(budget);
}

bool Catalog::evict_model(Lock& lock) {
  while (true) {
    const auto rank = [](const Slot& slot) { return std::tuple(slot.users > 0, !slot.is_leaving, slot.used_at); };
    Slot* first = nullptr;
    for (auto& [key, slot] : slots_)
      if (slot.model && (first == nullptr || rank(slot) < rank(*first))) first = &slot;
    if (first == nullptr) return false;
    if (first->users > 0 && !first->is_leaving)
      logger().info("waiting for {} to finish its requests", first->entry.name);
    for (auto& [key, slot] : slots_) slot.is_leaving = &slot == first;
    grant();
    if (first->users == 0) {
      unload(*first, lock);
      return true;
    }
    changed_.wait(lock);
  }
}

bool Catalog::evict_snapshots() {
  size_t bytes = 0;
  for (const auto& [key, slot] : slots_) bytes += slot.parked.bytes();
  limit_parked(bytes / 2);
  release_freed_memory();
  return bytes > 0;
}

// Those of the model that was used last come first.
void Catalog::limit_parked(size_t most_bytes) {
  std::vector<Slot*> newest;
  for (auto& [key, slot] : slots_) newest.push_back(&slot);
  std::ranges::sort(newest, std::greater(), &Slot::used_at);
  for (Slot* slot : newest) {
    slot->parked.shrink_to(most_bytes);
    slot->parked_memory = machine_.hold(slot->parked.bytes());
    most_bytes -= slot->parked.bytes();
  }
}

}  // namespace weir

#include "engine/machine.h"

#include <cstdlib>

#include "base/error.h"
#include "base/os/resources.h"
#include "base/thread_pool.h"
#include "compute/cpu/cpu_backend.h"
#include "compute/vulkan/vulkan_backend.h"

namespace weir {

std::filesystem::path Machine::own_folder() {
  for (const auto& [name, below] : {std::pair{"XDG_CACHE_HOME", "weir"}, {"HOME", ".cache/weir"}})
    if (const char* folder = std::getenv(name); folder != nullptr && *folder == '/')
      return std::filesystem::path(folder) / below;
  return {};
}

Machine::Machine(int threads) {
  if (threads < 0 || threads > 1024) throw LoadError("{} is {}, not in [0, 1024]", option::kThreads, threads);
  pool_ = std::make_shared<ThreadPool>(choose_seats(allowed_cores(), threads == 0 ? usable_cores() : threads));
}

int Machine::threads() const { return pool_->size(); }

std::unique_ptr<Backend> Machine::open_cpu() const { return make_cpu_backend(pool_); }

std::unique_ptr<GpuBackend> Machine::open_gpu(const Gpu& gpu) const {
  return make_vulkan_backend(gpu, open_cpu(), own_folder());
}

size_t Machine::free_memory(Company company) {
  const size_t available = available_memory();
  const std::lock_guard lock(mutex_);
  if (set_aside_ == 0) budget_ = available + std::min(held_, SIZE_MAX - available);
  if (company == Company::absent) return budget_;
  return std::min(available, budget_ - std::min(budget_, set_aside_ + held_));
}

GpuList Machine::list_gpus(Company company) {
  GpuList found = find_gpus();
  const std::lock_guard lock(mutex_);
  for (Gpu& gpu : found.gpus) {
    auto& [empty, taken] = gpus_[gpu.index];
    if (taken == 0) empty = gpu;
    for (size_t Gpu::*bytes : {&Gpu::free_bytes, &Gpu::own_free_bytes}) {
      const size_t whole = empty.*bytes;
      gpu.*bytes = company == Company::absent ? whole : std::min(gpu.*bytes, whole - std::min(whole, taken));
    }
  }
  return found;
}

Machine::Claim Machine::claim(size_t& account, size_t bytes) {
  const std::lock_guard lock(mutex_);
  account += bytes;
  return {this, [&account, bytes](Machine* machine) {
            const std::lock_guard again(machine->mutex_);
            account -= bytes;
          }};
}

Machine::Claim Machine::set_aside(size_t bytes) { return claim(set_aside_, bytes); }

Machine::Claim Machine::set_aside(const Gpu& gpu, size_t bytes) {
  std::unique_lock lock(mutex_);
  size_t& account = gpus_[gpu.index].set_aside;
  lock.unlock();
  return claim(account, bytes);
}

Machine::Claim Machine::hold(size_t bytes) { return claim(held_, bytes); }

}  // namespace weir

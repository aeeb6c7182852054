#include "engine/machine.h"

#include <cstdlib>

#include "base/error.h"
#include "base/os/resources.h"
#include "base/thread_pool.h"
#include "compute/cpu/cpu_backend.h"
#include "compute/vulkan/vulkan_backend.h"

namespace weir {

std::filesystem::path Machine::gpu_folder() {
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
  return make_vulkan_backend(gpu, open_cpu(), gpu_folder());
}

size_t Machine::free_memory() {
  const size_t available = available_memory();
  const size_t taken = set_aside_;
  if (taken == 0) budget_ = available;
  return std::min(available, budget_ - std::min<size_t>(budget_, taken));
}

std::shared_ptr<void> Machine::set_aside(size_t bytes) {
  set_aside_ += bytes;
  return {this, [bytes](Machine* machine) { machine->set_aside_ -= bytes; }};
}

}  // namespace weir

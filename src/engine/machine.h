// What the models of one program share: the threads, the devices and the memory. Any thread may use it.
#pragma once

#include <atomic>
#include <cstddef>
#include <filesystem>
#include <memory>

#include "compute/backend.h"

namespace weir {

class GpuBackend;
struct Gpu;

class Machine {
 public:
  // 0 takes the usable cores. Throws LoadError.
  explicit Machine(int threads = 0);

  int threads() const;
  // Each model has back ends of its own. Their operations take turns on the threads.
  std::unique_ptr<Backend> open_cpu() const;
  std::unique_ptr<GpuBackend> open_gpu(const Gpu& gpu) const;
  // For what is known of each GPU. Empty for a user without a home.
  static std::filesystem::path gpu_folder();

  // What the system can give now, but no more than the other models' plans leave.
  size_t free_memory();
  // Holds `bytes` of that for a plan, which allocates them only as it needs them, until the result is dropped.
  std::shared_ptr<void> set_aside(size_t bytes);

 private:
  std::shared_ptr<ThreadPool> pool_;
  std::atomic<size_t> budget_ = 0;  // what was available while nothing was set aside
  std::atomic<size_t> set_aside_ = 0;
};

}  // namespace weir

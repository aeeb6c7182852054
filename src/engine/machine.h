// What the models of one program share: the threads, the devices and the memory. Any thread may use it.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>

#include "compute/backend.h"
#include "compute/vulkan/devices.h"

namespace weir {

class GpuBackend;

// Which memory to plan with: what the other models and parked snapshots leave, or what there would be without them.
enum class Company { present, absent };

class Machine {
 public:
  // Holds memory until it is dropped.
  using Claim = std::shared_ptr<void>;

  // 0 takes the usable cores. Throws LoadError.
  explicit Machine(int threads = 0);

  int threads() const;
  // Each model has back ends of its own. Their operations take turns on the threads.
  std::unique_ptr<Backend> open_cpu() const;
  std::unique_ptr<GpuBackend> open_gpu(const Gpu& gpu) const;
  // For what is known of each GPU, and the like. Empty for a user without a home.
  static std::filesystem::path own_folder();

  size_t free_memory(Company company = Company::present);
  GpuList list_gpus(Company company = Company::present);
  // For a plan, which allocates its bytes only as it needs them.
  Claim set_aside(size_t bytes);
  Claim set_aside(const Gpu& gpu, size_t bytes);
  // For bytes that are allocated already, and belong to no plan.
  Claim hold(size_t bytes);

 private:
  struct GpuAccount {
    Gpu empty;  // as it was while nothing was set aside
    size_t set_aside = 0;
  };

  Claim claim(size_t& account, size_t bytes);

  std::shared_ptr<ThreadPool> pool_;
  std::mutex mutex_;   // guards the rest
  size_t budget_ = 0;  // what was available or held while nothing was set aside
  size_t set_aside_ = 0;
  size_t held_ = 0;
  std::map<int, GpuAccount> gpus_;
};

}  // namespace weir

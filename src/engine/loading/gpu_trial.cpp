#include "engine/loading/gpu_trial.h"

#include <fstream>

#include "base/error.h"
#include "compute/kernel_timing.h"
#include "compute/vulkan/vulkan_backend.h"

namespace weir {
namespace {

constexpr std::string_view kSpeedMagic = "weirspeed";
constexpr int kSpeedVersion = 1;

GpuSpeed time_products(Backend& backend) {
  constexpr int kPromptTokens = 256;
  const MatrixOptions usual{WeightType::q4_k};
  return {time_product(backend, usual, kPromptTokens).multiply_adds_per_second,
          time_product(backend, usual, 1).bytes_per_second};
}

}  // namespace

GpuSpeed speed_over_cpu(const Machine& machine, const Gpu& gpu) {
  const std::filesystem::path folder = Machine::own_folder();
  const std::filesystem::path file = folder / fmt::format("{}-{}.speed", gpu.identity, machine.threads());
  std::string magic;
  int version = 0;
  GpuSpeed speed;
  if (!folder.empty() && std::ifstream(file) >> magic >> version >> speed.prefill >> speed.decode &&
      magic == kSpeedMagic && version == kSpeedVersion)
    return speed;

  const GpuSpeed own = time_products(*machine.open_gpu(gpu));
  const GpuSpeed cpu = time_products(*machine.open_cpu());
  speed = {own.prefill / cpu.prefill, own.decode / cpu.decode};
  // The pipelines have made the folder. If this is lost, the trial is only held again.
  if (!folder.empty())
    std::ofstream(file) << fmt::format("{} {} {:.4f} {:.4f}\n", kSpeedMagic, kSpeedVersion, speed.prefill,
                                       speed.decode);
  return speed;
}

}  // namespace weir

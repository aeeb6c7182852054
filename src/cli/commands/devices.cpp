#include "compute/vulkan/devices.h"

#include "cli/commands/commands.h"
#include "cli/terminal/terminal.h"
#include "compute/kernel_timing.h"
#include "compute/self_test.h"
#include "compute/vulkan/vulkan_backend.h"
#include "engine/loading/gpu_trial.h"
#include "engine/loading/memory_plan.h"

namespace weir {
namespace {

void print_line(const std::string& line) { write_now(stdout, printable(line) + "\n"); }

std::string describe_matrices(const Gpu& gpu) {
  if (!gpu.fragment) return "no cooperative matrices";
  return fmt::format("cooperative matrices of {}x{}x{}{}", gpu.fragment->rows, gpu.fragment->tokens,
                     gpu.fragment->depth,
                     gpu.uses_matrices() ? "" : ", which this build's shader compiler was too old for");
}

void describe_device(const Gpu& gpu) {
  constexpr const char* kKinds[]{"discrete", "integrated", "software, which auto never takes"};
  print_line(fmt::format("vulkan:{:<3}{} ({})", gpu.index, gpu.name, kKinds[static_cast<int>(gpu.kind)]));
  if (!gpu.lack.empty()) return print_line(fmt::format("{:10}{}; it lacks {}", "", gpu.driver, gpu.lack));
  print_line(fmt::format("{:10}{}; {} of {} free; subgroups of {}; {}integer dot products; {}", "", gpu.driver,
                         format_memory(gpu.free_bytes), format_memory(gpu.memory_bytes), gpu.subgroup_size,
                         gpu.has_integer_dot ? "" : "no ", describe_matrices(gpu)));
}

void print_result(std::string_view verdict, std::string_view figure, std::string_view subject) {
  print_line(fmt::format("{:10}{:<8}{:<9}{}", "", verdict, figure, subject));
}

void print_speeds(GpuBackend& gpu) {
  constexpr int kPrompt = 512;
  const GpuLimits limits = gpu.measure_limits();
  const auto print = [](std::string_view kind, double rate, std::string_view subject) {
    print_result(kind, fmt::format("{:.{}f}", rate / 1e9, rate < 1e11 ? 2 : 0), subject);
  };
  print("limit", limits.bytes_per_second, "GB/s from memory");
  print("limit", limits.dot_multiply_adds_per_second, "G multiply-adds/s in dot products");
  if (limits.matrix_multiply_adds_per_second > 0)
    print("limit", limits.matrix_multiply_adds_per_second, "G multiply-adds/s in cooperative matrices");
  const auto print_share = [&](const std::string& kernel, int tokens, KernelRates rates) {
    const bool reads = tokens < kPrompt;
    const double rate = reads ? rates.bytes_per_second : rates.multiply_adds_per_second;
    print("speed", rate,
          fmt::format("{}, {:.0f}% of the limit: {} for {} token{}", reads ? "GB/s" : "G multiply-adds/s",
                      100 * rate / (reads ? limits.bytes_per_second : limits.multiply_adds_per_second()), kernel,
                      tokens, tokens == 1 ? "" : "s"));
  };
  for (const WeightType type : {WeightType::q4_k, WeightType::q6_k, WeightType::q8_0, WeightType::bf16})
    for (const int tokens : {1, 4, kPrompt})
      print_share(fmt::format("{} products", describe(type).name), tokens, time_product(gpu, {type}, tokens));
  for (const int tokens : {1, kPrompt}) {
    print_share("attention", tokens, time_attention(gpu, tokens));
    print_share("DeltaNet", tokens, time_delta_net(gpu, tokens));
  }
}

// Goes on after a wrong result, so that a report shows them all.
bool passes_every_check(const Gpu& gpu, Backend& cpu, const Machine& machine) {
  bool passes = true;
  try {
    const auto backend = machine.open_gpu(gpu);
    for (const KernelCheck& check : kernel_checks(every_kernel())) {
      const double deviation = check.deviation(*backend, cpu);
      passes = passes && deviation <= check.tolerance;
      print_result(deviation <= check.tolerance ? "ok" : "FAILED", fmt::format("{:.1e}", deviation), check.name);
    }
    backend->test_subgroups();
    print_result("ok", "", "subgroups");
    // A software device would take minutes, and tell nothing.
    if (gpu.kind == GpuKind::software) return passes;
    print_speeds(*backend);
    const GpuSpeed speed = speed_over_cpu(machine, gpu);
    print_result("auto", speed.is_faster() ? "takes it" : "skips it",
                 fmt::format("{:.2f} times the CPU's speed for prompts, and {:.2f} for generating", speed.prefill,
                             speed.decode));
  } catch (const Error& error) {
    print_result("FAILED", "", error.what());
    return false;
  }
  return passes;
}

}  // namespace

int devices_command(bool check) {
  Machine machine;
  const std::unique_ptr<Backend> cpu = machine.open_cpu();
  if (check) print_line(fmt::format("{:<10}{}", "weir", WEIR_VERSION));
  print_line(fmt::format("{:<10}{}; {} free", "cpu", cpu->description(), format_memory(machine.free_memory())));
  const GpuList found = find_gpus();
  if (found.gpus.empty()) print_line(fmt::format("{:<10}none: {}", "vulkan", found.absence));
  bool passes = true;
  for (const Gpu& gpu : found.gpus) {
    describe_device(gpu);
    if (check && gpu.lack.empty()) passes = passes_every_check(gpu, *cpu, machine) && passes;
  }
  return passes ? 0 : 1;
}

}  // namespace weir

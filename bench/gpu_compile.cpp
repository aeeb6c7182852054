// What a driver's compiler makes of the pipelines (docs/gpu.md). Nothing is run, so the driver needs no GPU.
//
//   gpu_compile_bench [MODEL...]                   those of the models, or else those of every kernel's self-test
//   gpu_compile_bench --shader FILE LANES [N...]   another program's SPIR-V, with these specialisation constants
//
// `loop` is the instructions of the loop with the most integer products, without its inner loops, and `products` is
// those. In a pipeline that has none, they are floating-point multiply-adds.
#include <fstream>
#include <iterator>

#include "base/error.h"
#include "compute/cpu/cpu_backend.h"
#include "compute/self_test.h"
#include "compute/vulkan/device.h"
#include "engine/loading/rehearsal.h"
#include "formats/checkpoint.h"
#include "models/families.h"
#include "pipeline_spy.h"
#include "pipeline_statistics.h"

namespace weir {
namespace {

void print_pipeline(VkPipeline pipeline, const std::string& name) {
  const PipelineStatistics found = read_statistics(PipelineSpy::device, pipeline);
  fmt::print("{:>9} {:>6} {:>5} {:>6} {:>5} {:>8}  {}\n", found.registers, found.spills, found.waves,
             found.instructions, found.loop, found.products, name);
}

void print_new_pipelines() {
  std::multimap<std::string, VkPipeline> sorted;
  for (const auto& [handle, pipeline] : std::exchange(PipelineSpy::pipelines, {}))
    sorted.emplace(pipeline.name(), handle);
  static std::set<std::string> printed;
  for (const auto& [name, handle] : sorted)
    if (printed.insert(name).second) print_pipeline(handle, name);
}

void compile_checks(const Gpu& gpu) {
  const auto backend = make_vulkan_backend(gpu, make_cpu_backend(1));
  for (const KernelCheck& check : kernel_checks(every_kernel())) {
    backend->wait(check.compute(*backend));
    for (auto& [handle, pipeline] : PipelineSpy::pipelines) pipeline.use = check.name;
    print_new_pipelines();
  }
}

void compile_model(const Gpu& gpu, const std::string& path) {
  constexpr int kChunk = 512;
  const auto backend = make_vulkan_backend(gpu, make_cpu_backend(2));
  const std::unique_ptr<Model> model = load_model(read_checkpoint(path, families()), *backend);
  ModelRehearsal(*backend, *model, kChunk).check_routes();
  print_new_pipelines();
}

// With room for any storage buffers and push constants that it is likely to declare.
void compile_file(const Gpu& gpu, std::span<char*> arguments) {
  constexpr uint32_t kBindings = 16;
  std::ifstream file(arguments[0], std::ios::binary);
  const std::string code(std::istreambuf_iterator<char>(file), {});
  if (code.empty()) throw Error("cannot read {}", arguments[0]);
  const vulkan::Device device(gpu);
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  for (uint32_t index = 0; index < kBindings; ++index)
    bindings.push_back({index, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT});
  const auto set = device.create(
      vkCreateDescriptorSetLayout, vkDestroyDescriptorSetLayout,
      {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, nullptr, 0, kBindings, bindings.data()}, "create a layout");
  VkDescriptorSetLayout sets = set.get();
  const VkPushConstantRange pushed{VK_SHADER_STAGE_COMPUTE_BIT, 0, 128};
  const auto layout = device.create(vkCreatePipelineLayout, vkDestroyPipelineLayout,
                                    {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, nullptr, 0, 1, &sets, 1, &pushed},
                                    "create a layout");
  const auto module = device.create(vkCreateShaderModule, vkDestroyShaderModule,
                                    {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, nullptr, 0, code.size(),
                                     reinterpret_cast<const uint32_t*>(code.data())},
                                    "load a shader");
  std::vector<int> values;
  std::vector<VkSpecializationMapEntry> entries;
  for (const char* constant : arguments.subspan(2)) {
    const auto index = static_cast<uint32_t>(values.size());
    entries.push_back({index, 4 * index, 4});
    values.push_back(std::stoi(constant));
  }
  const VkSpecializationInfo constants{static_cast<uint32_t>(values.size()), entries.data(), 4 * values.size(),
                                       values.data()};
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfo lanes{
      VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO, nullptr,
      static_cast<uint32_t>(std::stoi(arguments[1]))};
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, lanes.requiredSubgroupSize > 0 ? &lanes : nullptr,
                0, VK_SHADER_STAGE_COMPUTE_BIT, module.get(), "main", &constants},
      .layout = layout.get()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  vulkan::check(vkCreateComputePipelines(device.handle, VK_NULL_HANDLE, 1, &info, nullptr, &pipeline), "compile it");
  print_pipeline(pipeline, std::filesystem::path(arguments[0]).stem());
  vkDestroyPipeline(device.handle, pipeline, nullptr);
}

void compile(std::span<char*> arguments) {
  const GpuList found = find_gpus();
  if (found.gpus.empty()) throw Error("{}", found.absence);
  const Gpu& gpu = found.gpus.front();
  PipelineSpy::start(true);
  vkQueueSubmit = [](auto...) { return VK_SUCCESS; };
  vkWaitSemaphores = [](auto...) { return VK_SUCCESS; };
  vkQueueWaitIdle = [](auto...) { return VK_SUCCESS; };
  fmt::print("{}, with subgroups of {}\nregisters spills waves length  loop products\n", gpu.description(),
             gpu.subgroup_size);
  if (arguments.size() >= 3 && arguments[0] == std::string_view("--shader"))
    return compile_file(gpu, arguments.subspan(1));
  Gpu without_matrices = gpu;
  without_matrices.fragment.reset();
  for (const Gpu& variant : gpu.uses_matrices() ? std::vector{gpu, without_matrices} : std::vector{gpu}) {
    if (arguments.empty()) compile_checks(variant);
    for (const char* path : arguments) compile_model(variant, path);
  }
}

}  // namespace
}  // namespace weir

int main(int count, char** arguments) {
  try {
    weir::compile({arguments + 1, arguments + count});
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}

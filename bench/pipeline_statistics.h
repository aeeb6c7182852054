// VK_KHR_pipeline_executable_properties, in the words of Mesa's three drivers and of NVIDIA's.
#pragma once

#include <volk.h>

#include <algorithm>
#include <map>
#include <optional>
#include <regex>
#include <span>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace weir {

// 0 for what the driver does not tell.
struct PipelineStatistics {
  uint64_t registers = 0;
  uint64_t spills = 0;  // registers, or bytes of memory that stand in for them
  uint64_t waves = 0;   // that fit at once: AMD's on one SIMD, NVIDIA's on one multiprocessor
  uint64_t instructions = 0;
  int loop = 0;
  int products = 0;
};

// A loop runs from a label to a later instruction that names it. What lies in an inner loop counts only for that.
inline void find_loop(const std::string& assembly, const std::regex& product, PipelineStatistics& found) {
  static const std::regex label(R"(\b(BB|L|LABEL)\d+\b)");
  static const std::regex word("[a-z]{2}");
  // The other makers put these waits inside their instructions. Intel's listing has the source between its own.
  static const std::regex other(R"(s_(delay_alu|wait|clause)|^\s*(START|END) B|%\d)");
  std::map<std::string, size_t> starts;
  std::vector<std::optional<int>> products;  // of each instruction that is in no loop yet
  std::istringstream lines(assembly);
  for (std::string line; std::getline(lines, line);) {
    std::smatch name;
    const bool has_label = std::regex_search(line, name, label);
    if (has_label && (name.suffix().str().starts_with(':') || line.starts_with("block"))) {
      starts[name.str()] = products.size();
      continue;
    }
    if (!std::regex_search(line, word) || std::regex_search(line, other)) continue;
    products.emplace_back(std::distance(std::sregex_iterator(line.begin(), line.end(), product), {}));
    if (!has_label || !starts.contains(name.str())) continue;
    int length = 0;
    int count = 0;
    for (std::optional<int>& own : std::span(products).subspan(starts[name.str()])) {
      length += own ? 1 : 0;
      count += std::exchange(own, std::nullopt).value_or(0);
    }
    if (count > found.products) std::tie(found.loop, found.products) = std::pair(length, count);
  }
}

inline PipelineStatistics read_statistics(VkDevice device, VkPipeline pipeline) {
  const VkPipelineExecutableInfoKHR info{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, nullptr, pipeline};
  uint32_t count = 0;
  vkGetPipelineExecutableStatisticsKHR(device, &info, &count, nullptr);
  std::vector statistics(count, VkPipelineExecutableStatisticKHR{VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR});
  vkGetPipelineExecutableStatisticsKHR(device, &info, &count, statistics.data());
  PipelineStatistics found;
  for (const auto& statistic : statistics) {
    const auto is = [&](const char* pattern) {
      return std::regex_match(statistic.name, std::regex(pattern, std::regex::icase));
    };
    const uint64_t value = statistic.value.u64 & UINT32_MAX;
    if (is("VGPRs|Number of GPRs|Register Count|Max live registers")) found.registers = value;
    if (is("Spilled VGPRs|Scratch size|Spills to memory|Spill count|Spills|SLM size|Local Memory Size|Scratch memory "
           "size"))
      found.spills = std::max(found.spills, value);
    if (is("Subgroups per SIMD|Max warps/SM")) found.waves = value;
    if (is("Instructions|Instruction count")) found.instructions = value;
  }

  vkGetPipelineExecutableInternalRepresentationsKHR(device, &info, &count, nullptr);
  std::vector forms(count, VkPipelineExecutableInternalRepresentationKHR{
                               VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR});
  if (count == 0) return found;
  vkGetPipelineExecutableInternalRepresentationsKHR(device, &info, &count, forms.data());
  // The last is the machine's code.
  std::string assembly(forms.back().dataSize, '\0');
  forms.back().pData = assembly.data();
  vkGetPipelineExecutableInternalRepresentationsKHR(device, &info, &count, forms.data());
  find_loop(assembly, std::regex(R"(v_dot4|v_wmma|\bidp4|\b[ih]mma|dp4a|dpas)"), found);
  if (found.products == 0) find_loop(assembly, std::regex(R"(v_(dual_|pk_)?fma|\bffma|\bmad\()"), found);
  return found;
}

}  // namespace weir

#include "engine/loading/option_names.h"

#include <algorithm>
#include <charconv>

#include "base/utf8.h"

namespace weir {

namespace {

constexpr size_t kMostGpus = 16;

// Empty unless each of at most kMostGpus parts is a number, after what `skip` takes off.
template <typename Number>
std::vector<Number> parse_numbers(std::string_view text, std::string_view (*skip)(std::string_view)) {
  std::vector<Number> numbers;
  for (size_t first = 0, comma = 0; comma != std::string_view::npos; first = comma + 1) {
    comma = text.find(',', first);
    const std::string_view digits = skip(text.substr(first, comma - first));
    const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), numbers.emplace_back());
    if (failure != std::errc() || end != digits.end() || numbers.size() > kMostGpus) return {};
  }
  return numbers;
}

}  // namespace

void parse_device(const std::string& typed, DeviceOptions& device) {
  static constexpr std::string_view kVulkan = "vulkan";
  device.indices.clear();
  if (typed == "auto" || typed == "cpu" || typed == "none") {
    device.kind = typed == "auto" ? DeviceKind::automatic : DeviceKind::cpu;
    return;
  }
  device.kind = DeviceKind::vulkan;
  const std::string lower = ascii_lower(typed);
  if (lower == kVulkan) return;
  const std::vector<uint16_t> indices = parse_numbers<uint16_t>(lower, [](std::string_view part) {
    if (part.starts_with(kVulkan)) part.remove_prefix(kVulkan.size());
    return part.substr(part.starts_with(':') ? 1 : 0);
  });
  if (indices.empty() || !lower.starts_with(kVulkan))
    throw RequestError("{} must be auto, cpu, vulkan or vulkan:N[,N...], not {}", option::kDevice, quote(typed));
  device.indices.assign(indices.begin(), indices.end());
}

std::vector<double> parse_gpu_shares(std::string typed) {
  // llama.cpp takes slashes too.
  std::ranges::replace(typed, '/', ',');
  std::vector<double> shares = parse_numbers<double>(typed, [](std::string_view part) { return part; });
  if (!std::ranges::all_of(shares, [](double share) { return share >= 0 && share < 1e15; }) ||
      std::ranges::none_of(shares, [](double share) { return share > 0; }))
    throw RequestError("{} must be up to {} shares, such as 3,1, not {}", option::kGpuShares, kMostGpus, quote(typed));
  return shares;
}

WeightType parse_weights(std::string_view name) {
  if (name != "q8_0" && name != "q4_0")
    throw RequestError("{} must be q8_0 or q4_0, not {}", option::kWeights, quote(name));
  return name == "q8_0" ? WeightType::q8_0 : WeightType::q4_0;
}

CacheType parse_cache_type(std::string_view option, std::string_view name) {
  if (const std::optional<CacheType> type = find_cache_type(name)) return *type;
  throw RequestError("{} must be one of {}, not {}", option, cache_type_names(), quote(name));
}

}  // namespace weir

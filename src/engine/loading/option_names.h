// The options that the command line and the C API both take as words. Each throws RequestError for an unknown one.
#pragma once

#include <string>
#include <string_view>

#include "engine/engine.h"

namespace weir {

// llama.cpp's spellings, none and Vulkan0, work too.
void parse_device(const std::string& typed, DeviceOptions& device);
std::vector<double> parse_gpu_shares(std::string typed);
WeightType parse_weights(std::string_view name);
CacheType parse_cache_type(std::string_view option, std::string_view name);

}  // namespace weir

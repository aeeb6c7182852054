// A driver's compiled pipelines, kept between runs. Drivers trust these bytes, so the file has a checksum:
//
//   "weirpipe", the version (1), and the XXH3 of the rest, each in 8 bytes; then the driver's data.
//
// It only saves time. One that cannot be read or written is logged, and pipelines are compiled anew.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

namespace weir::vulkan {

// Empty if there is no such file.
std::vector<std::byte> read_pipeline_file(const std::filesystem::path& path);
// Replaces the file at once.
void write_pipeline_file(const std::filesystem::path& path, std::span<const std::byte> data);

}  // namespace weir::vulkan

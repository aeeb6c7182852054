// Which files of a folder or a repository make up a model. Names are relative, with slashes.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

using FileNames = std::set<std::string, std::less<>>;

inline constexpr const char* kConfigFile = "config.json";
inline constexpr const char* kWeightsFile = "model.safetensors";
inline constexpr const char* kWeightsIndexFile = "model.safetensors.index.json";

// Whether `name`, appended to a folder, stays inside it.
bool stays_inside(std::string_view name);

// For an optional file. A broken link counts, so that reading it fails.
bool is_present(const std::filesystem::path& path);

// The files in `folder`, and those up to `depth` folders down. Broken links are left out.
FileNames list_files(const std::filesystem::path& folder, int depth);

bool holds_snapshot(const FileNames& files);

// All shards of the model that "NAME-00002-of-00003.gguf" belongs to, in order. Any other name stands alone.
std::vector<std::string> shard_names(const std::string& name);

// The first file of each GGUF model. Vision projectors and drafters are no models.
std::vector<std::string> gguf_models(const FileNames& files);

// The one of gguf_models() that `quant` names, or the default if it is empty. Throws a LoadError that starts with
// `source` and lists the choices.
std::string choose_gguf(const FileNames& files, std::string_view quant, std::string_view source);

}  // namespace weir

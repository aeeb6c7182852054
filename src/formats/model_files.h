// Which files of a folder or a repository make up a model. Names are relative, with slashes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

using FileNames = std::set<std::string, std::less<>>;

inline constexpr const char* kConfigFile = "config.json";
inline constexpr const char* kWeightsFile = "model.safetensors";
inline constexpr const char* kWeightsIndexFile = "model.safetensors.index.json";
inline constexpr const char* kPeftConfigFile = "adapter_config.json";
inline constexpr const char* kPeftWeightsFile = "adapter_model.safetensors";

// What a file is wanted as. `any` is a model, unless the name can only mean something else.
enum class FileKind { model, draft_head, adapter, projector, any };

// Whether `name`, appended to a folder, stays inside it.
bool stays_inside(std::string_view name);

// For an optional file. A broken link counts, so that reading it fails.
bool is_present(const std::filesystem::path& path);
// False for a path that cannot be reached.
bool has_size(const std::filesystem::path& path, uint64_t size);

// The files in `folder`, and those up to `depth` folders down. Broken links are left out.
FileNames list_files(const std::filesystem::path& folder, int depth);

bool holds_snapshot(const FileNames& files);
bool holds_peft_adapter(const FileNames& files);

// All shards of the model that "NAME-00002-of-00003.gguf" belongs to, in order. Any other name stands alone.
std::vector<std::string> shard_names(const std::string& name);
// NAME, of "NAME.gguf" or of a first shard.
std::string gguf_stem(const std::string& first);

// The first shard of each GGUF file, whatever it holds.
std::vector<std::string> gguf_files(const FileNames& files);

// What the name of a GGUF file says that it holds. Nothing for other programs' drafters and the like.
std::optional<FileKind> kind_by_name(const std::string& name);

// Those of gguf_files() that may be models. A name that only hints at a companion, as "x-lora-Q8_0.gguf" does, counts
// where there is no other.
std::vector<std::string> gguf_models(const FileNames& files);

// The few "mtp-*" files that are named most like the model, the likeliest first.
std::vector<std::string> heads_for(const FileNames& files, const std::string& model);

// Likewise for "mmproj" files, of which the unquantised come first.
std::vector<std::string> projectors_for(const FileNames& files, const std::string& model);

// The file that `quant` names in full, whatever its kind. Or else the one of this kind in that quant, or in the default
// quant if it is empty. Throws a LoadError that starts with `source` and lists the choices.
std::string choose_gguf(const FileNames& files, std::string_view quant, std::string_view source,
                        FileKind kind = FileKind::model);

}  // namespace weir

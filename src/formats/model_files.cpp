#include "formats/model_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "base/error.h"
#include "base/utf8.h"

namespace weir {
namespace {

constexpr std::array<std::string_view, 3> kDefaultQuants{"Q4_K_M", "Q4_0", "Q8_0"};

std::string shard_ending(int number, int count) { return fmt::format("-{:05}-of-{:05}.gguf", number, count); }

struct ShardSet {
  std::string stem;
  int count = 0;
};

std::optional<ShardSet> shard_set_of(const std::string& name) {
  const size_t ending_size = shard_ending(1, 1).size();
  if (name.size() < ending_size) return std::nullopt;
  const std::string stem = name.substr(0, name.size() - ending_size);
  const auto digits_at = [&](size_t offset) {
    int value = 0;
    std::from_chars(&name[stem.size() + offset], &name[stem.size() + offset + 5], value);
    return value;
  };
  const int number = digits_at(1);
  const int count = digits_at(10);
  if (number < 1 || number > count || name != stem + shard_ending(number, count)) return std::nullopt;
  return ShardSet{stem, count};
}

bool is_companion(const std::string& name) {
  const std::string path = "/" + ascii_lower(name);
  const auto holds = [&](std::string_view part) { return path.find(part) != std::string::npos; };
  // macOS leaves "._NAME" beside each file that it copies to a foreign disk.
  return holds("mmproj") || holds("/mtp-") || holds("/mtp_") || holds("/mtp/") || holds("/._");
}

// An underscore may precede a quant's name, but continues it when it follows: Q4_K is not Q4_K_M.
bool names_quant(const std::string& name, std::string_view quant) {
  const std::string path = "/" + ascii_lower(name) + "/";
  const std::string word = ascii_lower(quant);
  for (size_t at = path.find(word, 1); at != std::string::npos; at = path.find(word, at + 1)) {
    if (path.find_first_of("-._/", at - 1) == at - 1 && path.find_first_of("-./", at + word.size()) == at + word.size())
      return true;
  }
  return false;
}

std::vector<std::string> models_of_quant(const std::vector<std::string>& models, std::string_view quant) {
  std::vector<std::string> matches;
  for (const std::string& name : models) {
    if (name == quant) return {name};
    if (names_quant(name, quant)) matches.push_back(name);
  }
  // Beside "Q4_K_M", unsloth's "UD-Q4_K_M" has to be asked for in full.
  const auto is_dynamic = [&](const std::string& name) { return names_quant(name, fmt::format("UD-{}", quant)); };
  if (!std::all_of(matches.begin(), matches.end(), is_dynamic)) std::erase_if(matches, is_dynamic);
  return matches;
}

}  // namespace

bool stays_inside(std::string_view name) {
  const std::string path = fmt::format("/{}/", name);
  return path.find("//") == std::string::npos && path.find("/../") == std::string::npos &&
         path.find("/./") == std::string::npos &&
         std::none_of(name.begin(), name.end(), [](unsigned char byte) { return byte < ' '; });
}

bool is_present(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::exists(std::filesystem::symlink_status(path, absent));
}

FileNames list_files(const std::filesystem::path& folder, int depth) {
  FileNames files;
  std::error_code failure;
  for (std::filesystem::recursive_directory_iterator entry(folder, failure), end; !failure && entry != end;
       entry.increment(failure)) {
    if (entry.depth() >= depth) entry.disable_recursion_pending();
    std::error_code broken;
    if (entry->is_regular_file(broken)) files.insert(entry->path().lexically_relative(folder).string());
  }
  if (failure) throw LoadError("{}: {}", folder.string(), failure.message());
  return files;
}

bool holds_snapshot(const FileNames& files) {
  return files.contains(kConfigFile) && (files.contains(kWeightsFile) || files.contains(kWeightsIndexFile));
}

std::vector<std::string> shard_names(const std::string& name) {
  const std::optional<ShardSet> shards = shard_set_of(name);
  if (!shards) return {name};
  std::vector<std::string> names;
  names.reserve(shards->count);
  for (int shard = 1; shard <= shards->count; ++shard)
    names.push_back(shards->stem + shard_ending(shard, shards->count));
  return names;
}

std::vector<std::string> gguf_models(const FileNames& files) {
  FileNames models;
  for (const std::string& name : files) {
    if (!ascii_lower(name).ends_with(".gguf") || is_companion(name)) continue;
    const std::optional<ShardSet> shards = shard_set_of(name);
    models.insert(shards ? shards->stem + shard_ending(1, shards->count) : name);
  }
  return {models.begin(), models.end()};
}

std::string choose_gguf(const FileNames& files, std::string_view quant, std::string_view source) {
  const std::vector<std::string> models = gguf_models(files);
  if (models.empty()) throw LoadError("{}: holds no GGUF model", source);

  std::vector<std::string> matches;
  if (quant.empty()) {
    for (const std::string_view candidate : kDefaultQuants) {
      if (matches.empty()) matches = models_of_quant(models, candidate);
    }
    if (matches.empty()) matches = models;
  } else {
    matches = models_of_quant(models, quant);
  }
  if (matches.empty()) throw LoadError("{}: no file matches {}; there are {}", source, quant, fmt::join(models, ", "));
  if (matches.size() > 1)
    throw LoadError("{}: name a quant or a file after a colon, out of {}", source, fmt::join(matches, ", "));
  return matches.front();
}

}  // namespace weir

#include "formats/model_files.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"

namespace weir {
namespace {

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

std::string first_shard(const std::string& name) {
  const std::optional<ShardSet> shards = shard_set_of(name);
  return shards ? shards->stem + shard_ending(1, shards->count) : name;
}

// A path in lower case, cut at every sign.
class NameWords {
 public:
  explicit NameWords(const std::string& name) : text_("/" + ascii_lower(first_shard(name))) {
    std::replace_if(
        text_.begin(), text_.end(), [](char sign) { return sign == '_' || sign == '.' || sign == ' '; }, '-');
    file_ = "-" + text_.substr(text_.rfind('/') + 1);
  }

  bool holds(std::string_view part) const { return text_.find(part) != std::string::npos; }
  bool has_word(std::string_view word) const { return file_.find(fmt::format("-{}-", word)) != std::string::npos; }
  bool ends_with(std::string_view word) const { return file_.ends_with(fmt::format("-{}-gguf", word)); }
  // It begins the file's name, or is a folder's.
  bool leads_with(std::string_view word) const {
    return file_.starts_with(fmt::format("-{}-", word)) || holds(fmt::format("/{}/", word)) ||
           holds(fmt::format("/{}s/", word));
  }
  // The letters that the two files' names begin with alike, but for a leading "mtp" or "mmproj" in this one.
  ptrdiff_t common_start(const NameWords& other) const {
    const bool has_role = file_.starts_with("-mtp-") || file_.starts_with("-mmproj-");
    const std::string_view own = std::string_view(file_).substr(has_role ? file_.find('-', 1) : 0);
    return std::ranges::mismatch(own, other.file_).in1 - own.begin();
  }
  // Up to the name of its weights' type.
  NameWords without_type() const {
    NameWords shorter = *this;
    for (const char* type : {"-q8-", "-q4-", "-bf16-", "-f16-", "-f32-"})
      shorter.file_.resize(std::min(shorter.file_.size() - 1, shorter.file_.find(type)) + 1);
    return shorter;
  }
  bool names_a_quant() const {
    for (char digit = '1'; digit <= '8'; ++digit) {
      for (const char* letters : {"q", "iq", "tq"})
        if (has_word(fmt::format("{}{}", letters, digit))) return true;
    }
    return false;
  }

 private:
  std::string text_;
  std::string file_;
};

struct Role {
  std::optional<FileKind> kind;
  bool is_certain = true;
};

Role role_of(const std::string& name) {
  const NameWords words(name);
  if (words.holds("mmproj")) return {FileKind::projector};
  if (words.leads_with("imatrix") || words.leads_with("ple") || words.ends_with("vocab")) return {};
  for (const char* drafter : {"dflash", "dflash2", "eagle3", "dspark"})
    if (words.has_word(drafter) || words.leads_with(drafter)) return {};
  if (words.leads_with("mtp") || words.holds("/mtp-")) return {FileKind::draft_head};
  // The converter ends an adapter's name in "-LoRA".
  if (words.leads_with("lora") || words.leads_with("adapter") || words.ends_with("lora")) return {FileKind::adapter};

  // Whole models carry these words too: merged fine-tunes, and quants made with an importance matrix.
  if (words.has_word("imatrix")) return words.names_a_quant() ? Role{FileKind::model, false} : Role{};
  if (words.has_word("lora") || words.has_word("adapter")) return {FileKind::adapter, false};
  // In capitals, "MTP" marks a model that includes its head.
  const bool says_head = words.has_word("mtp") && name.find("MTP") == std::string::npos;
  if (says_head || words.has_word("assistant") || words.has_word("draft")) return {FileKind::draft_head, false};
  return {FileKind::model};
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
  std::vector<std::string> matches = models;
  std::erase_if(matches, [&](const std::string& name) { return !names_quant(name, quant); });
  // Beside "Q4_K_M", variants such as unsloth's "UD-Q4_K_M" have to be asked for in full.
  for (const std::string& variant : {fmt::format("UD-{}", quant), std::string("MTP")}) {
    const auto is_variant = [&](const std::string& name) { return names_quant(name, variant); };
    if (!std::all_of(matches.begin(), matches.end(), is_variant)) std::erase_if(matches, is_variant);
  }
  return matches;
}

std::vector<std::string> models_of_default_quant(const std::vector<std::string>& models) {
  for (const std::string_view quant : {"Q4_K_M", "Q4_0", "Q8_0"})
    if (std::vector<std::string> matches = models_of_quant(models, quant); !matches.empty()) return matches;
  return models;
}

// Its folder may be left out, where that leaves no doubt.
std::optional<std::string> file_named(const FileNames& files, const std::string& name) {
  if (const std::string first = first_shard(name); files.contains(name) || files.contains(first)) return first;
  const auto is_it = [&](const std::string& file) { return file.ends_with("/" + name); };
  if (std::count_if(files.begin(), files.end(), is_it) != 1) return std::nullopt;
  return first_shard(*std::find_if(files.begin(), files.end(), is_it));
}

// A repository of heads or adapters alone need not say so in their names.
std::vector<std::string> candidates_for(const FileNames& files, FileKind kind) {
  if (kind == FileKind::model || kind == FileKind::any) return gguf_models(files);
  std::vector<std::string> named = gguf_files(files);
  std::erase_if(named, [&](const std::string& name) { return kind_by_name(name) != kind; });
  return named.empty() ? gguf_models(files) : named;
}

// The few that are surely of this kind, by falling `likeness`.
template <typename Likeness>
std::vector<std::string> companions(const FileNames& files, FileKind kind, const Likeness& likeness) {
  // Each one that is tried delays the start.
  constexpr size_t kMostCompanions = 4;
  std::vector<std::string> found = gguf_files(files);
  std::erase_if(found, [&](const std::string& name) {
    const Role role = role_of(name);
    return !role.is_certain || role.kind != kind;
  });
  std::stable_sort(found.begin(), found.end(), [&](const auto& a, const auto& b) { return likeness(a) > likeness(b); });
  found.resize(std::min(found.size(), kMostCompanions));
  return found;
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

bool has_size(const std::filesystem::path& path, uint64_t size) {
  std::error_code absent;
  return std::filesystem::file_size(path, absent) == size && !absent;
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

bool holds_peft_adapter(const FileNames& files) {
  return files.contains(kPeftConfigFile) && files.contains(kPeftWeightsFile);
}

std::string gguf_stem(const std::string& first) {
  return first.substr(0, shard_names(first).size() > 1 ? first.rfind("-00001-of-") : first.rfind('.'));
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

std::vector<std::string> gguf_files(const FileNames& files) {
  FileNames firsts;
  for (const std::string& name : files) {
    // macOS leaves "._NAME" beside each file that it copies to a foreign disk.
    if (ascii_lower(name).ends_with(".gguf") && ("/" + name).find("/._") == std::string::npos)
      firsts.insert(first_shard(name));
  }
  return {firsts.begin(), firsts.end()};
}

std::optional<FileKind> kind_by_name(const std::string& name) { return role_of(name).kind; }

std::vector<std::string> gguf_models(const FileNames& files) {
  std::vector<std::string> certain;
  std::vector<std::string> doubtful;
  for (const std::string& name : gguf_files(files)) {
    const Role role = role_of(name);
    if (!role.is_certain) doubtful.push_back(name);
    if (role.is_certain && role.kind == FileKind::model) certain.push_back(name);
  }
  return certain.empty() ? doubtful : certain;
}

std::vector<std::string> heads_for(const FileNames& files, const std::string& model) {
  const NameWords model_words(model);
  // A quantised head is quicker, and its mistakes only cost time.
  return companions(files, FileKind::draft_head, [&](const std::string& name) {
    const NameWords words(name);
    return std::pair(words.common_start(model_words), words.names_a_quant());
  });
}

std::vector<std::string> projectors_for(const FileNames& files, const std::string& model) {
  const NameWords model_words(model);
  const auto folder_of = [](const std::string& name) { return name.substr(0, name.rfind('/') + 1); };
  return companions(files, FileKind::projector, [&](const std::string& name) {
    const NameWords words(name);
    return std::tuple(folder_of(name) == folder_of(model), words.without_type().common_start(model_words),
                      words.has_word("bf16"), words.has_word("f16"), !words.names_a_quant());
  });
}

std::string choose_gguf(const FileNames& files, std::string_view quant, std::string_view source, FileKind kind) {
  if (std::optional<std::string> named = file_named(files, std::string(quant))) return std::move(*named);
  const std::vector<std::string> models = candidates_for(files, kind);
  if (models.empty()) {
    const std::vector<std::string> others = gguf_files(files);
    if (others.empty()) throw LoadError("{}: holds no GGUF file", source);
    throw LoadError("{}: holds no GGUF model; name one of its other files in full after a colon: {}", source,
                    fmt::join(others, ", "));
  }

  const std::vector<std::string> matches =
      quant.empty() ? models_of_default_quant(models) : models_of_quant(models, quant);
  if (matches.empty()) throw LoadError("{}: no file matches {}; there are {}", source, quant, fmt::join(models, ", "));
  if (matches.size() > 1)
    throw LoadError("{}: name a quant or a file after a colon, out of {}", source, fmt::join(matches, ", "));
  return matches.front();
}

}  // namespace weir

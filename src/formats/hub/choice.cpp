#include "formats/hub/choice.h"

#include <algorithm>

#include "formats/snapshot/safetensors.h"
#include "formats/snapshot/snapshot.h"

namespace weir {

FileChoice choose_files(const HubName& name, const FileNames& files, FileKind kind) {
  const std::string& source = name.repository;
  if (!name.folder.empty()) {
    FileNames inside = files;
    std::erase_if(inside, [&](const std::string& file) { return !file.starts_with(name.folder + "/"); });
    return {.first = choose_gguf(inside, name.quant, source + "/" + name.folder, kind)};
  }
  const bool takes_snapshot = holds_snapshot(files) && kind != FileKind::adapter;
  const bool takes_peft = holds_peft_adapter(files) && (kind == FileKind::adapter || kind == FileKind::any);
  if (name.quant.empty() && takes_snapshot) return {FileLayout::snapshot};
  if (name.quant.empty() && takes_peft) return {FileLayout::peft_adapter};
  if (!gguf_files(files).empty() || (kind == FileKind::any && files.contains(name.quant)))
    return {.first = choose_gguf(files, name.quant, source, kind)};

  if (takes_snapshot || takes_peft)
    throw LoadError("{}: holds safetensors and no GGUF model; leave out :{}", source, name.quant);
  if (kind != FileKind::model && files.contains("adapter_model.bin"))
    throw LoadError("{}: its adapter_model.bin is a pickle, which is not supported", source);
  if (kind == FileKind::adapter)
    throw LoadError("{}: holds neither a GGUF adapter nor {} with {}", source, kPeftConfigFile, kPeftWeightsFile);
  if (holds_peft_adapter(files)) throw LoadError("{}: holds a LoRA adapter, which needs a model beside it", source);
  throw LoadError("{}: holds neither a GGUF model nor config.json with safetensors", source);
}

FileKind snapshot_kind(const std::filesystem::path& folder, Families families) try {
  check_snapshot_config(folder, families);
  return FileKind::model;
} catch (const LoadError&) {
  check_snapshot_config(folder, families, CheckpointPart::draft_head);
  return FileKind::draft_head;
}

std::optional<std::filesystem::path> find_cached(const HubName& name, const HubOptions& options, FileKind kind) try {
  std::optional<std::filesystem::path> folder =
      RepositoryCache(name.repository, options.cache).snapshot_of(name.revision);
  if (!folder) return std::nullopt;
  const FileNames files = list_files(*folder, kDeepestRepositoryFolder);
  const auto all_present = [&](const auto& names) {
    return std::all_of(names.begin(), names.end(), [&](const std::string& file) { return files.contains(file); });
  };
  const FileChoice choice = choose_files(name, files, kind);
  if (choice.layout == FileLayout::peft_adapter) return folder;
  if (choice.layout == FileLayout::gguf)
    return all_present(shard_names(choice.first)) ? std::optional(*folder / choice.first) : std::nullopt;
  const bool lacks_tokenizer = !files.contains(kTokenizerFile) && !files.contains(kCompatibleTokenizerFile) &&
                               snapshot_kind(*folder, options.families) == FileKind::model;
  return !lacks_tokenizer && all_present(weight_files(*folder)) ? folder : std::nullopt;
} catch (const LoadError&) {
  return std::nullopt;
} catch (const std::filesystem::filesystem_error&) {
  return std::nullopt;
}

}  // namespace weir

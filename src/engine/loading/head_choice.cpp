#include "engine/loading/head_choice.h"

#include "base/log.h"
#include "formats/family_files.h"
#include "models/families.h"

namespace weir {
namespace {

Checkpoint read_head(const std::filesystem::path& path, const EngineOptions& options) {
  Checkpoint head = read_checkpoint(path, families(), CheckpointPart::draft_head);
  override_rope(options.rope, head.metadata);
  return head;
}

}  // namespace

std::optional<Checkpoint> choose_draft_head(Machine& machine, const Checkpoint& model, const EngineOptions& options,
                                            const LoadOptions& plain) {
  if (!options.drafter->can_use_head()) return std::nullopt;
  if (!options.draft_head.empty()) return read_head(options.draft_head, options);

  std::vector<std::filesystem::path> paths = options.heads_nearby;
  paths.insert(paths.begin(), options.model);
  std::string refusal;
  bool is_only_absent = true;
  for (const std::filesystem::path& path : paths) {
    try {
      Checkpoint head = read_head(path, options);
      LoadOptions headed = plain;
      headed.model.draft_head = &head;
      if (crowds_out(machine, model, plain, headed) && !asks_for_head(options))
        throw LoadError("{}: there is too little memory for it", head.source());
      return head;
    } catch (const LoadError& error) {
      if (!is_only_absent) continue;
      refusal = error.what();
      is_only_absent = path == options.model && dynamic_cast<const NoDraftHeadError*>(&error) != nullptr;
    }
  }
  if (asks_for_head(options)) throw LoadError("{}", refusal);
  if (!is_only_absent) logger().info("not using a draft head: {}", refusal);
  return std::nullopt;
}

}  // namespace weir

#include "engine/loading/tower_choice.h"

#include <algorithm>
#include <limits>

#include "base/log.h"
#include "models/families.h"

namespace weir {
namespace {

// Reading a GGUF's header again takes a while, and most hold no tower.
bool may_hold_towers(const Checkpoint& model) {
  const std::string prefix = model.architecture();
  return std::filesystem::is_directory(model.source()) || model.metadata.contains(prefix + ".vision.block_count") ||
         model.metadata.contains(prefix + ".audio.block_count");
}

ChosenTowers bind_towers(Checkpoint stored, Machine& machine, const Checkpoint& model, const Tokenizer& tokenizer,
                         const EngineOptions& options) {
  for (const std::string& key : stored.metadata.members("tokenizer")) stored.metadata.erase("tokenizer." + key);
  ChosenTowers chosen{std::move(stored), machine.open_cpu()};
  chosen.towers = load_towers(chosen.stored, model, *chosen.cpu);
  for (const MediaKind kind : {MediaKind::image, MediaKind::audio}) {
    const Tower* const tower = chosen.towers.of(kind);
    if (tower != nullptr && tokenizer.encode(tower->marker).size() != 1)
      throw LoadError("{}: it needs the token {}, which the model lacks", chosen.stored.source(), tower->marker);
  }
  size_t working_bytes = chosen.towers.audio ? AudioTower::kWorkingBytes : 0;
  if (const VisionTower* vision = chosen.towers.vision.get()) {
    const int most = image_budgets(*vision, options.media, std::numeric_limits<int>::max()).high;
    working_bytes = std::max(working_bytes, vision->working_bytes(most));
    // Beside it, each stream has a row.
    if (vision->sees_itself) chosen.needs.chunk = most + options.parallel;
  }
  chosen.needs.bytes = chosen.towers.weight_bytes + working_bytes;
  chosen.needs.may_use_gpu = options.media.offloads;
  return chosen;
}

}  // namespace

ImageBudgets image_budgets(const VisionTower& tower, const MediaOptions& options, int context) {
  ImageBudgets budgets = tower.budgets;
  if (options.most_image_tokens > 0) budgets.usual.most = budgets.high = options.most_image_tokens;
  for (int* most : {&budgets.high, &budgets.usual.most, &budgets.low}) {
    if (options.most_image_tokens == 0 && *most > context / 4 * 3) *most = std::max(1, context / 2);
    *most = std::max(std::min(*most, budgets.high), options.least_image_tokens);
  }
  budgets.usual.least =
      options.least_image_tokens > 0 ? options.least_image_tokens : std::min(budgets.usual.least, budgets.low);
  return budgets;
}

std::optional<ChosenTowers> choose_towers(Machine& machine, const Checkpoint& model, const Tokenizer& tokenizer,
                                          const EngineOptions& options, const LoadOptions& plain) {
  const MediaOptions& media = options.media;
  const auto read = [](const std::filesystem::path& path) {
    return read_checkpoint(path, families(), CheckpointPart::towers);
  };
  if (!media.projector.empty()) return bind_towers(read(media.projector), machine, model, tokenizer, options);
  if (!media.finds_towers) return std::nullopt;

  std::vector<std::filesystem::path> paths = media.projectors_nearby;
  if (may_hold_towers(model)) paths.insert(paths.begin(), options.model);
  for (const std::filesystem::path& path : paths) {
    try {
      Checkpoint stored = read(path);
      if (path == options.model && stored.tensors.empty()) continue;
      ChosenTowers chosen = bind_towers(std::move(stored), machine, model, tokenizer, options);
      LoadOptions with_towers = plain;
      with_towers.towers = chosen.needs;
      if (crowds_out(machine, model, plain, with_towers))
        throw LoadError("{}: there is too little memory for its {}; to load it anyway, give it to {}", path.string(),
                        format_memory(chosen.needs.bytes), option::kProjector);
      return chosen;
    } catch (const LoadError& error) {
      logger().info("skipping the towers for images and audio: {}", error.what());
    }
  }
  return std::nullopt;
}

}  // namespace weir

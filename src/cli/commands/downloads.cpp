// weir list, weir pull and weir rm.
#include "base/log.h"
#include "cli/commands/commands.h"
#include "cli/commands/model_source.h"
#include "cli/terminal/terminal.h"
#include "engine/loading/memory_plan.h"
#include "formats/family_files.h"
#include "formats/hub/hub.h"
#include "models/families.h"

namespace weir {
namespace {

struct ListedModel {
  std::string name;
  uint64_t bytes = 0;
  std::string_view remark;
};

std::string_view remark_on(const CachedModel& model) {
  if (!model.is_whole) return "unfinished";
  if (!model.kind) return "no model";
  if (model.kind == FileKind::draft_head) return "draft head";
  if (model.kind == FileKind::projector) return "mmproj";
  return model.kind == FileKind::adapter ? "adapter" : "";
}

bool can_read(const std::filesystem::path& weights) try {
  return find_family(families(), read_checkpoint(weights, families()).architecture()) != nullptr;
} catch (const LoadError&) {
  return false;
}

void add_ollama_models(const HubOptions& hub, std::vector<ListedModel>& models) {
  for (const OllamaEntry& entry : list_ollama_entries(hub.ollama_stores)) {
    try {
      const std::filesystem::path weights = entry.read().weights;
      models.push_back(
          {entry.name.shortest(), file_size(weights), can_read(weights) ? "Ollama" : "Ollama, not supported"});
    } catch (const LoadError& error) {
      logger().debug("not listed: {}", error.what());
    }
  }
}

}  // namespace

int list_command() {
  const HubOptions hub = HubOptions::from_environment(families());
  std::vector<ListedModel> models;
  for (const CachedModel& model : list_cached_models(hub))
    models.push_back({model.name, model.bytes, remark_on(model)});
  add_ollama_models(hub, models);
  if (models.empty()) report_note(fmt::format("{} holds no model; `weir pull` fetches one", hub.cache.string()));
  size_t width = 0;
  for (const ListedModel& model : models) width = std::max(width, model.name.size());
  for (const auto& [name, bytes, remark] : models) {
    write_now(stdout, printable(fmt::format("{:<{}}  {:>9}{}{}\n", name, width, format_memory(bytes),
                                            remark.empty() ? "" : "  ", remark)));
  }
  return 0;
}

int pull_command(const ModelFlags& flags) {
  write_now(stdout, printable(find_model_source(flags.name, flags.engine, FileKind::any).engine.model.string()) + "\n");
  return 0;
}

int remove_command(const std::vector<std::string>& names) {
  const HubOptions hub = HubOptions::from_environment(families());
  for (const std::string& name : names) {
    const uint64_t freed = remove_cached_model(name, hub);
    write_now(stdout, printable(fmt::format("removed {}, which freed {}\n", name, format_memory(freed))));
  }
  return 0;
}

}  // namespace weir

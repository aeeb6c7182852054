#include "cli/commands.h"
#include "cli/terminal.h"
#include "engine/memory_plan.h"
#include "formats/hub.h"

namespace weir {

int list_command() {
  const HubOptions hub = HubOptions::from_environment();
  const std::vector<CachedModel> models = list_cached_models(hub);
  if (models.empty()) report_note(fmt::format("{} holds no model; `weir pull` fetches one", hub.cache.string()));
  size_t width = 0;
  for (const CachedModel& model : models) width = std::max(width, model.name.size());
  for (const CachedModel& model : models)
    write_now(stdout, printable(fmt::format("{:<{}}  {:>9}\n", model.name, width, format_memory(model.bytes))));
  return 0;
}

}  // namespace weir

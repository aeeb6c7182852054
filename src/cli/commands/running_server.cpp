#include "cli/commands/running_server.h"

#include <cstdlib>

#include "base/log.h"
#include "cli/commands/model_source.h"
#include "cli/flags/presets.h"
#include "models/families.h"

namespace weir {
namespace {

// A cache folder has one writer, so each further model has a folder inside it.
void give_own_cache_folder(ModelSource& source) {
  std::filesystem::path& folder = source.engine.cache_folder;
  if (!folder.empty()) folder /= "model-" + Digest().then(source.name).hex();
}

// A section may use any of its model's names, and may be for one that is yet to come.
void add_listed_names(const ServeOptions& options, const Library& library,
                      std::map<std::string, ModelSettings, std::less<>>& settings) {
  for (const auto& [name, own] : std::map(settings)) {
    if (name == kEveryModel || names_default_model(options, name)) continue;
    if (const std::optional<LibraryEntry> entry = library.find(name)) {
      settings.try_emplace(entry->name, own);
    } else {
      logger().warn("{}: [{}] names none of the models that are here now", options.presets, name);
    }
  }
}

// Whatever has to be downloaded is downloaded here, and not for a request.
CatalogOptions catalog_options(const ServeOptions& options) {
  auto settings = read_model_settings(options);
  CatalogOptions catalog{.threads = options.model.threads,
                         .library = {.folder = options.models_folder},
                         .most_loaded = options.most_models,
                         .stay = options.idle_stay};
  if (const auto usual = settings.extract("")) {
    ModelSource source = find_model_source(usual.mapped().model.name, usual.mapped().model.engine);
    if (!options.alias.empty()) source.name = options.alias;
    catalog.default_model = make_recipe(std::move(source), usual.mapped(), options.media_domains);
  }
  if (!options.model.name.empty() && !options.has_library()) return catalog;

  HubOptions hub = HubOptions::from_environment(families());
  catalog.library.hub = hub;
  std::map<std::string, ModelSource> named;
  for (auto& [name, own] : settings) {
    if (own.model.name.empty()) {
      find_companions(hub, own.model.engine);
    } else {
      named[name] = find_model_source(own.model.name, own.model.engine);
      catalog.library.named.push_back({name, named[name].engine.model});
    }
  }
  if (!options.presets.empty()) add_listed_names(options, Library(catalog.library), settings);
  hub.offline = true;
  catalog.recipe_for = [=, domains = options.media_domains](const LibraryEntry& entry) {
    const auto section = settings.find(entry.name);
    const ModelSettings& own = section != settings.end() ? section->second : settings.at(kEveryModel);
    HubOptions stores = hub;
    stores.takes_paths = entry.origin == ModelOrigin::folder;
    ModelSource source =
        entry.origin == ModelOrigin::named
            ? named.at(entry.name)
            : find_model(stores.takes_paths ? entry.path.string() : entry.name, stores, own.model.engine);
    source.name = entry.name;
    source.engine.log_cache_misses = true;
    give_own_cache_folder(source);
    return make_recipe(std::move(source), own, domains);
  };
  return catalog;
}

}  // namespace

AccessOptions with_vllm_key(AccessOptions access) {
  const char* key = std::getenv("VLLM_API_KEY");
  if (access.keys.empty() && key != nullptr && *key != 0) access.keys.emplace_back(key);
  return access;
}

RunningServer::RunningServer(const ServeOptions& options)
    : access_(with_vllm_key(options.access)),
      service_(access_, options.ping_interval),
      server_(options.http, service_) {
  if (!server_.is_on_loopback() && access_.keys.empty())
    logger().warn("anyone who can reach {} can use the model; --api-key asks for a key", server_.url());
  if (!options.has_default_model() && !options.alias.empty())
    throw RequestError("--alias needs -m, whose model it names");
  Catalog& catalog = catalog_.emplace(catalog_options(options));
  const size_t count = catalog.has_default() ? 0 : catalog.library().list().size();
  offer_ =
      catalog.has_default() ? catalog.find({}).name : fmt::format("{} model{} on demand", count, count == 1 ? "" : "s");
}

}  // namespace weir

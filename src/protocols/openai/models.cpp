// The list of models, with what vLLM and llama.cpp add to it.
#include <ctime>

#include "formats/hub/http.h"
#include "protocols/routes.h"

namespace weir {
namespace {

// vLLM's clients read the context from max_model_len, and llama.cpp's from meta.
void add_loaded_facts(const LoadedModel& model, Json& entry) {
  entry["status"]["value"] = "loaded";
  entry["max_model_len"] = model.context();
  entry["meta"]["n_ctx"] = model.context();
  if (!model.generates()) return;
  const EngineFacts& facts = model.generator().engine.facts();
  entry["meta"].update({{"n_ctx_train", facts.trained_context}, {"n_vocab", facts.vocabulary}});
  for (const MediaKind kind : {MediaKind::image, MediaKind::audio})
    if (model.generator().takes(kind)) entry["architecture"]["input_modalities"].push_back(name_of(kind));
}

Json describe_model(const Library& library, const LibraryEntry& model, std::span<const ResidentModel> residents) {
  static const std::time_t created = std::time(nullptr);
  constexpr const char* kOutputs[]{"text", "embedding", "score"};  // by ModelUse
  const auto resident = std::ranges::find(residents, model.name, [](const auto& one) { return one.entry.name; });
  // The file of a model that runs may have been replaced since.
  const bool is_chatting = resident != residents.end() && resident->model->generates();
  const ModelCard card = is_chatting ? ModelCard() : library.card(model).value_or(ModelCard());
  Json entry = {
      {"id", model.name},
      {"object", "model"},
      {"created", created},
      {"owned_by", "weir"},
      {"status", {{"value", "unloaded"}}},
      {"architecture", {{"input_modalities", {"text"}}, {"output_modalities", {kOutputs[static_cast<int>(card.use)]}}}},
      {"meta", {{"n_ctx_train", card.trained_context}}}};
  if (resident != residents.end()) add_loaded_facts(*resident->model, entry);
  return entry;
}

}  // namespace

void serve_model(const CatalogCall& call) {
  const LibraryEntry entry = call.catalog.find(unescape_url(call.path.substr(call.path.find("models/") + 7)));
  const Json described = describe_model(call.catalog.library(), entry, call.catalog.residents());
  call.respond(described);
}

void serve_models(const CatalogCall& call) {
  const std::vector<LibraryEntry> entries = call.catalog.library().list();
  Json models = Json::array();
  for (const std::vector residents = call.catalog.residents(); const LibraryEntry& entry : entries)
    models.push_back(describe_model(call.catalog.library(), entry, residents));
  call.respond({{"object", "list"}, {"data", std::move(models)}});
}

}  // namespace weir

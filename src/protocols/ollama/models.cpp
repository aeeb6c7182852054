// /api/tags, /api/ps and /api/show.
#include <nlohmann/json.hpp>

#include "chat/dialects/dialect.h"
#include "engine/loading/read_model.h"
#include "engine/loading/tower_choice.h"
#include "protocols/ollama/ollama.h"
#include "text/load_tokenizer.h"

namespace weir {
namespace {

Json describe_details(const ModelCard& card) {
  const auto count = static_cast<double>(card.parameters);
  return {{"parent_model", ""},
          {"format", card.is_gguf ? "gguf" : "safetensors"},
          {"family", card.architecture},
          {"families", {card.architecture}},
          {"parameter_size", count < 1e9 ? fmt::format("{:.2f}M", count / 1e6) : fmt::format("{:.1f}B", count / 1e9)},
          {"quantization_level", card.weight_type}};
}

std::string modified_at(const ModelCard& card) {
  return format_instant(time_point_cast<std::chrono::system_clock::duration>(std::chrono::file_clock::to_sys(
      std::max(card.modified, std::chrono::file_clock::from_sys(std::chrono::system_clock::time_point())))));
}

// Clients only tell models apart by the digest, so it is not worth reading the weights for.
Json describe_entry(const Library& library, const LibraryEntry& entry) {
  const ModelCard card = library.card(entry).value_or(ModelCard());
  const Digest digest = Digest().then(entry.name).then(modified_at(card));
  return {{"name", entry.name},
          {"model", entry.name},
          {"modified_at", modified_at(card)},
          {"size", card.bytes},
          {"digest", digest.hex() + digest.then(card.parameters).hex()},
          {"details", describe_details(card)}};
}

// The settings that are single values, without the model's origins.
Json describe_metadata(const Checkpoint& checkpoint, const ModelCard& card) {
  Json info = {{"general.architecture", card.architecture}, {"general.parameter_count", card.parameters}};
  for (const auto& entry : checkpoint.metadata.entries()) {
    if (!entry.first.starts_with(card.architecture + ".")) continue;
    std::visit(
        [&]<typename Held>(const Held& held) {
          if constexpr (std::is_arithmetic_v<Held> || std::is_same_v<Held, std::string>) info[entry.first] = held;
        },
        entry.second);
  }
  return info;
}

void add_generator_facts(const Checkpoint& checkpoint, const ModelRecipe& recipe, Json& shown) {
  const EngineOptions& options = recipe.source.engine;
  const Tokenizer tokenizer = load_tokenizer(checkpoint, options.tokenizer);
  const std::optional<TemplateSource> chat_template = recipe.chat_template.find(checkpoint);
  const ChatFormat chat(tokenizer, chat_template);
  Machine machine(1);
  const std::optional<ChosenTowers> towers = choose_towers(machine, checkpoint, tokenizer, options, {});
  const std::pair<const char*, bool> capabilities[]{{"completion", true},
                                                    {"tools", chat.has_template() && chat.dialect().calls},
                                                    {"thinking", chat.has_template() && chat.dialect().thoughts},
                                                    {"insert", tokenizer.find_added("<|fim_prefix|>").has_value()},
                                                    {"vision", towers && towers->towers.vision}};
  for (const auto& [name, is_there] : capabilities)
    if (is_there) shown["capabilities"].push_back(name);
  if (chat_template) shown["template"] = chat_template->text;
  // Clients size their prompts by this.
  if (Json& context = shown["model_info"][checkpoint.architecture() + ".context_length"]; options.context > 0)
    context = std::min<Json>(context, options.context);
}

}  // namespace

void serve_ollama_tags(const CatalogCall& call) {
  Json models = Json::array();
  for (const LibraryEntry& entry : call.catalog.library().list())
    models.push_back(describe_entry(call.catalog.library(), entry));
  call.respond({{"models", std::move(models)}});
}

void serve_ollama_running(const CatalogCall& call) {
  constexpr std::chrono::years kNever(100);
  Json models = Json::array();
  for (const auto& [entry, model, time_left] : call.catalog.residents()) {
    Json running = describe_entry(call.catalog.library(), entry);
    running.update({{"expires_at", format_instant(std::chrono::system_clock::now() + time_left.value_or(kNever))},
                    {"context_length", model->context()},
                    {"size_vram", 0}});
    if (model->generates()) {
      const EngineFacts& facts = model->generator().engine.facts();
      running.update({{"size", facts.memory_bytes}, {"size_vram", facts.gpu_bytes}});
    }
    models.push_back(std::move(running));
  }
  call.respond({{"models", std::move(models)}});
}

void serve_ollama_show(const CatalogCall& call) {
  const LibraryEntry entry = call.catalog.find(call.body.first_of({"model", "name"}).string_or(""));
  try {
    const ModelRecipe recipe = call.catalog.recipe_of(entry);
    const Checkpoint checkpoint = read_model(recipe.source.engine.model, recipe.source.engine);
    const ModelCard card = read_card(checkpoint);
    Json shown = {{"modelfile", ""},
                  {"parameters", ""},
                  {"template", ""},
                  {"details", describe_details(card)},
                  {"model_info", describe_metadata(checkpoint, card)},
                  {"capabilities", Json::array()},
                  {"modified_at", modified_at(card)}};
    if (card.use == ModelUse::generation) {
      add_generator_facts(checkpoint, recipe, shown);
    } else {
      shown["capabilities"].push_back(card.use == ModelUse::embedding ? "embedding" : "reranking");
    }
    call.respond(shown);
  } catch (const LoadError& cause) {
    std::rethrow_exception(failure_to_load(entry, cause));
  }
}

}  // namespace weir

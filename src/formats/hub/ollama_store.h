// The models that Ollama has downloaded. Its store is only ever read:
//
//   manifests/HOST/NAMESPACE/MODEL/TAG   JSON that lists layers, each with a media type, a digest and a size
//   blobs/sha256-DIGEST                  a layer; the model's is a GGUF file
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

struct OllamaName {
  std::string host;
  std::string owner;  // Ollama's "namespace"
  std::string model;
  std::string tag;

  bool is_in_library() const;
  // As `ollama list` shows it.
  std::string shortest() const;
};

// "[[HOST/]NAMESPACE/]MODEL[:TAG]", or the URL of a model's page.
std::optional<OllamaName> parse_ollama_name(std::string_view name);

// What a manifest adds to the weights.
struct OllamaExtras {
  std::vector<std::filesystem::path> adapters;
  std::optional<float> temperature;
  std::optional<int> top_k;
  std::optional<float> top_p;
  std::optional<float> min_p;
};

struct OllamaModel {
  std::filesystem::path weights;
  std::filesystem::path draft_head;  // these two may be empty
  std::filesystem::path projector;
  OllamaExtras extras;
  // For people.
  std::vector<std::string> unused_prompts;
  std::vector<std::string> unused_settings;
};

struct OllamaEntry {
  OllamaName name;
  std::filesystem::path store;
  std::filesystem::path manifest;

  // Throws LoadError for a damaged manifest, a missing layer, and a layer that weir can neither use nor do without.
  OllamaModel read() const;
};

using OllamaStores = std::span<const std::filesystem::path>;

// Each name once, from the first store that has it. A store that cannot be read has none.
std::vector<OllamaEntry> list_ollama_entries(OllamaStores stores);

// In any letter case, as Ollama compares names.
std::optional<OllamaEntry> find_ollama_entry(const OllamaName& name, OllamaStores stores);

std::optional<std::filesystem::path> find_ollama_blob(const std::string& sha256, uint64_t size, OllamaStores stores);

}  // namespace weir

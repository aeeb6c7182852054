#include "formats/hub/ollama_store.h"

#include <boost/algorithm/string/split.hpp>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/utf8.h"
#include "formats/hub/names.h"
#include "formats/json_file.h"
#include "formats/model_files.h"

namespace weir {
namespace {

constexpr std::string_view kOllamaRegistry = "registry.ollama.ai";
constexpr std::string_view kOllamaLibrary = "library";
constexpr std::string_view kLayerPrefix = "application/vnd.ollama.image.";

// Ollama's own rule: a letter, a digit or an underscore first, and then those and these `signs`.
bool is_ollama_part(std::string_view part, std::string_view signs, size_t longest = 80) {
  const std::string lower = ascii_lower(part);
  const std::string first = "abcdefghijklmnopqrstuvwxyz0123456789_";
  return !part.empty() && part.size() <= longest && lower.find_first_of(first) == 0 &&
         lower.find_first_not_of(first + std::string(signs)) == std::string::npos;
}

// `parts` is the host, the namespace, the model and the tag.
std::optional<OllamaName> name_of_parts(const std::vector<std::string>& parts) {
  if (parts.size() != 4 || !is_ollama_part(parts[0], "-.:", 350) || !is_ollama_part(parts[1], "-") ||
      !is_ollama_part(parts[2], "-.") || !is_ollama_part(parts[3], "-."))
    return std::nullopt;
  return OllamaName{parts[0], parts[1], parts[2], parts[3]};
}

std::vector<std::string> split_at_slashes(std::string_view text) {
  std::vector<std::string> parts;
  boost::split(parts, text, [](char sign) { return sign == '/'; });
  return parts;
}

std::filesystem::path blob_of_layer(const Metadata& manifest, const std::string& layer,
                                    const std::filesystem::path& store) {
  const auto digest = manifest.get<std::string>(layer + "digest");
  const bool is_sha256 = digest.starts_with("sha256:") || digest.starts_with("sha256-");
  const std::string hash = is_sha256 ? digest.substr(std::string_view("sha256:").size()) : "";
  if (!is_hash(ascii_lower(hash), kSha256Digits))
    throw LoadError("{}: {} is no SHA-256 digest", manifest.source(), quote(digest));
  std::filesystem::path blob = store / "blobs" / ("sha256-" + hash);
  std::error_code failure;
  const uint64_t size = std::filesystem::file_size(blob, failure);
  if (failure) throw LoadError("{}: its layer {}: {}", manifest.source(), blob.string(), failure.message());
  if (const auto listed = manifest.find<int64_t>(layer + "size"); listed && std::cmp_not_equal(*listed, size))
    throw LoadError("{}: its layer {} has {} bytes, not {}", manifest.source(), blob.string(), size, *listed);
  return blob;
}

// These four are the defaults that a checkpoint can have, too.
void read_parameters(const std::filesystem::path& blob, OllamaModel& model) {
  const Metadata parameters = read_settings(blob);
  model.extras.temperature = parameters.find<float>("temperature");
  model.extras.top_k = parameters.find<int>("top_k");
  model.extras.top_p = parameters.find<float>("top_p");
  model.extras.min_p = parameters.find<float>("min_p");
  for (const auto& [key, value] : parameters.entries()) {
    if (key != "temperature" && key != "top_k" && key != "top_p" && key != "min_p")
      model.unused_settings.push_back(key);
  }
}

}  // namespace

bool OllamaName::is_in_library() const {
  return ascii_lower(host) == kOllamaRegistry && ascii_lower(owner) == kOllamaLibrary;
}

std::string OllamaName::shortest() const {
  if (is_in_library()) return fmt::format("{}:{}", model, tag);
  return fmt::format("{}{}/{}:{}", ascii_lower(host) == kOllamaRegistry ? "" : host + "/", owner, model, tag);
}

std::optional<OllamaName> parse_ollama_name(std::string_view name) {
  for (const std::string_view prefix : {"https://", "http://", "ollama.com/"})
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  std::vector<std::string> parts = split_at_slashes(name);
  if (parts.size() == 1) parts.emplace(parts.begin(), kOllamaLibrary);
  if (parts.size() == 2) parts.emplace(parts.begin(), kOllamaRegistry);
  const std::string last = parts.back();
  const size_t colon = last.find(':');
  parts.back() = last.substr(0, colon);
  parts.push_back(colon == std::string::npos ? "latest" : last.substr(colon + 1));
  return name_of_parts(parts);
}

OllamaModel OllamaEntry::read() const {
  const Metadata listed = read_settings(manifest);
  const auto refusal = [&](const std::string& cause) {
    return LoadError("{}: Ollama's model {} ({})", name.shortest(), cause, manifest.string());
  };
  OllamaModel model;
  const std::vector<int> count = listed.list<int>("layers");
  for (int index = 0; !count.empty() && index < count.front(); ++index) {
    const std::string layer = fmt::format("layers.{}.", index);
    const auto type = listed.get<std::string>(layer + "mediaType");
    const std::string role = type.starts_with(kLayerPrefix) ? type.substr(kLayerPrefix.size()) : "";
    if (role == "model") {
      if (!model.weights.empty()) throw refusal("has several layers of weights, which weir cannot join");
      model.weights = blob_of_layer(listed, layer, store);
    } else if (role == "adapter") {
      model.extras.adapters.push_back(blob_of_layer(listed, layer, store));
    } else if (role == "draft") {
      model.draft_head = blob_of_layer(listed, layer, store);
    } else if (role == "projector") {
      model.projector = blob_of_layer(listed, layer, store);
    } else if (role == "params") {
      read_parameters(blob_of_layer(listed, layer, store), model);
    } else if (role == "system" || role == "messages") {
      model.unused_prompts.emplace_back(role == "system" ? "system prompt" : "opening messages");
    } else if (role == "template" || role == "prompt") {
      model.unused_settings.emplace_back("template");
    } else if (role == "tensor" || role == "json") {
      throw refusal("is stored for MLX, not as a GGUF file");
    } else if (role != "license" && role != "embed") {
      throw refusal(fmt::format("has a layer of the unknown type {}", quote(type)));
    }
  }
  if (model.weights.empty()) throw refusal("has no weights on this machine");
  return model;
}

std::vector<OllamaEntry> list_ollama_entries(OllamaStores stores) {
  std::vector<OllamaEntry> entries;
  std::set<std::string> seen;
  for (const std::filesystem::path& store : stores) {
    try {
      for (const std::string& file : list_files(store / "manifests", 3)) {
        const std::optional<OllamaName> name = name_of_parts(split_at_slashes(file));
        if (name && seen.insert(ascii_lower(file)).second)
          entries.push_back({*name, store, store / "manifests" / file});
      }
    } catch (const LoadError& error) {
      logger().debug("Ollama's store is not read: {}", error.what());
    }
  }
  return entries;
}

std::optional<OllamaEntry> find_ollama_entry(const OllamaName& name, OllamaStores stores) {
  const std::string wanted = ascii_lower(name.shortest());
  for (OllamaEntry& entry : list_ollama_entries(stores))
    if (ascii_lower(entry.name.shortest()) == wanted) return std::move(entry);
  return std::nullopt;
}

std::optional<std::filesystem::path> find_ollama_blob(const std::string& sha256, uint64_t size, OllamaStores stores) {
  for (const std::filesystem::path& store : stores) {
    std::filesystem::path blob = store / "blobs" / ("sha256-" + sha256);
    if (has_size(blob, size)) return blob;
  }
  return std::nullopt;
}

}  // namespace weir

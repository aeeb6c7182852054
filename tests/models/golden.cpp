#include "models/golden.h"

#include <unistd.h>

#include <bit>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "formats/adapters/adapters.h"
#include "models/families.h"

namespace weir {
namespace {

// In [-128, 128): the top byte of SplitMix64.
int level(uint64_t seed, uint64_t index) {
  uint64_t state = seed + (index + 1) * 0x9E3779B97F4A7C15;
  state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9;
  state = (state ^ (state >> 27)) * 0x94D049BB133111EB;
  return static_cast<int>(state >> 56) - 128;
}

// Matrices are BF16, as in real snapshots, which holds their 256 levels exactly.
void write_weights(const nlohmann::json& recipes, const std::filesystem::path& path) {
  nlohmann::json header;
  std::vector<uint16_t> halves;
  for (const nlohmann::json& recipe : recipes) {
    const auto shape = recipe.at("shape").get<std::vector<size_t>>();
    const size_t begin = 2 * halves.size();
    nlohmann::json& entry = header[recipe.at("name").get<std::string>()];
    if (recipe.contains("ids")) {
      for (const uint64_t id : recipe.at("ids"))
        for (const int shift : {0, 16, 32, 48}) halves.push_back(static_cast<uint16_t>(id >> shift));
      entry = {{"dtype", "I64"}, {"shape", shape}, {"data_offsets", {begin, 2 * halves.size()}}};
      continue;
    }
    const auto seed = recipe.at("seed").get<uint64_t>();
    const auto centre = recipe.at("centre").get<float>();
    const auto amplitude = recipe.at("amplitude").get<float>();
    const bool is_matrix = shape.size() > 1;
    size_t count = 1;
    for (const size_t extent : shape) count *= extent;

    for (size_t index = 0; index < count; ++index) {
      const auto bits = std::bit_cast<uint32_t>(centre + amplitude / 128 * static_cast<float>(level(seed, index)));
      if (!is_matrix) halves.push_back(static_cast<uint16_t>(bits));
      halves.push_back(static_cast<uint16_t>(bits >> 16));
    }
    entry = {{"dtype", is_matrix ? "BF16" : "F32"}, {"shape", shape}, {"data_offsets", {begin, 2 * halves.size()}}};
  }
  const std::string text = header.dump();
  const uint64_t size = text.size();
  std::ofstream file(path, std::ios::binary);
  file.write(reinterpret_cast<const char*>(&size), sizeof size) << text;
  file.write(reinterpret_cast<const char*>(halves.data()), static_cast<std::streamsize>(2 * halves.size()));
}

// The mappings of its files outlive it.
struct GoldenFolder {
  explicit GoldenFolder(const std::string& name)
      : path(std::filesystem::temp_directory_path() / ("weir-" + name + "-" + std::to_string(getpid()))) {
    std::filesystem::create_directory(path);
  }
  GoldenFolder(const GoldenFolder&) = delete;
  GoldenFolder& operator=(const GoldenFolder&) = delete;
  ~GoldenFolder() { std::filesystem::remove_all(path); }

  std::filesystem::path path;
};

Checkpoint read_as_snapshot(const nlohmann::json& config, const nlohmann::json& recipes, CheckpointPart part,
                            const std::string& name) {
  const GoldenFolder folder(name);
  std::ofstream(folder.path / "config.json") << config;
  write_weights(recipes, folder.path / "model.safetensors");
  return read_checkpoint(folder.path, families(), part);
}

nlohmann::json read_record(const std::string& variant) {
  return nlohmann::json::parse(std::ifstream(WEIR_TEST_DATA "/models/" + variant + ".json"));
}

Golden read_golden(const std::string& variant) {
  const nlohmann::json record = read_record(variant);
  const bool is_adapter = record.contains("adapter_config");
  Golden result{.checkpoint = is_adapter ? with_adapter(golden(record.at("model")).checkpoint, variant)
                                         : read_as_snapshot(record.at("config"), record.at("tensors"),
                                                            CheckpointPart::model, variant)};
  record.at("tokens").get_to(result.tokens);
  record.at("positions").get_to(result.positions);
  if (record.contains("draft_logits")) {
    const std::string prefix = record.contains("head_config") ? "head_" : "";
    result.head = read_as_snapshot(record.at(prefix + "config"), record.at(prefix + "tensors"),
                                   CheckpointPart::draft_head, variant + "-head");
    record.at("draft_logits").get_to(result.draft_logits);
    return result;
  }
  record.at("log_probabilities").get_to(result.log_probabilities);
  if (is_adapter) return result;
  record.at("greedy_prompt").get_to(result.greedy_prompt);
  record.at("greedy_tokens").get_to(result.greedy_tokens);
  record.at("greedy_log_probabilities").get_to(result.greedy_log_probabilities);
  return result;
}

}  // namespace

const Golden& golden(const std::string& variant) {
  static std::map<std::string, Golden> known;
  if (!known.contains(variant)) known.emplace(variant, read_golden(variant));
  return known.at(variant);
}

std::string adapted_variant(const std::string& adapter) { return read_record(adapter).at("model"); }

Checkpoint with_adapter(Checkpoint model, const std::string& adapter, float scale, const std::string& changes) {
  nlohmann::json record = read_record(adapter);
  record.at("adapter_config").merge_patch(nlohmann::json::parse(changes));
  const GoldenFolder folder(adapter);
  std::ofstream(folder.path / "adapter_config.json") << record.at("adapter_config");
  write_weights(record.at("tensors"), folder.path / "adapter_model.safetensors");
  apply_adapter({folder.path, scale}, families(), model);
  return model;
}

}  // namespace weir

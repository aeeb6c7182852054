#include "engine/state_identity.h"

#include <filesystem>
#include <type_traits>
#include <variant>

#include "formats/checkpoint.h"
#include "formats/model_files.h"
#include "models/model.h"
#include "state/state_pool.h"

namespace weir {
namespace {

constexpr size_t kSampleBytes = 4096;

Digest with_settings(Digest digest, const Metadata& metadata) {
  for (const auto& [key, value] : metadata.entries()) {
    // State follows from tokens, however they were made.
    if (key.starts_with("tokenizer.")) continue;
    digest = digest.then(key);
    std::visit(
        [&](const auto& held) {
          using Held = std::decay_t<decltype(held)>;
          if constexpr (std::is_arithmetic_v<Held>) {
            digest = digest.then(std::span(&held, 1));
          } else if constexpr (!std::is_same_v<Held, StringList>) {
            digest = digest.then(std::span(held.data(), held.size()));
          }
        },
        value);
  }
  return digest;
}

// Tells one model from another, but not a small edit.
Digest with_tensor_samples(Digest digest, const Checkpoint& checkpoint) {
  for (const auto& [name, data] : checkpoint.tensors) {
    digest = digest.then(name).then(describe(data.type).name).then(data.rows).then(data.columns);
    const size_t bytes = std::min(kSampleBytes, data.rows * row_bytes(data.type, data.columns));
    digest = digest.then_bytes({data.matrices.front(), bytes});
  }
  return digest;
}

// Tells any edit, since that moves a file's time.
Digest with_file_times(Digest digest, const std::filesystem::path& source) {
  const bool is_folder = is_directory(source);
  std::vector<std::string> names = shard_names(source.filename().string());
  if (is_folder) {
    const FileNames all = list_files(source, 1);
    names.assign(all.begin(), all.end());
    std::erase_if(names, [](const auto& name) { return !name.ends_with(".gguf") && !name.ends_with(".safetensors"); });
  }
  for (const std::string& name : names) {
    const std::filesystem::path path = (is_folder ? source : source.parent_path()) / name;
    digest = digest.then(static_cast<int64_t>(file_size(path))).then(last_write_time(path).time_since_epoch().count());
  }
  return digest;
}

Digest with_checkpoint(const Digest& digest, const Checkpoint& checkpoint) {
  return with_file_times(with_tensor_samples(with_settings(digest, checkpoint.metadata), checkpoint),
                         checkpoint.source());
}

// Tells --weights, the cache's types, and a build whose arithmetic differs in the last bit.
Digest with_probe(const Digest& digest, const Model& model, Backend& backend) {
  const int vocabulary = model.facts().vocabulary;
  const std::vector<int32_t> tokens{0, vocabulary / 7, vocabulary / 3, vocabulary / 2};
  const int count = static_cast<int>(tokens.size());
  StatePool pool(backend, model.state_spec(), model.state_spec().bytes_for({.context = count, .chunk = count}));
  Sequence sequence;
  const Extension extension{&sequence, tokens, 1};
  const Step step = pool.reserve({&extension, 1});
  std::vector<float> logits(vocabulary);
  backend.read(model.logits(model.forward(step.batch())), logits);
  return digest.then(std::span(logits));
}

}  // namespace

Digest state_identity(const Checkpoint& checkpoint, const Checkpoint* draft_head, const Model& model,
                      Backend& backend) {
  Digest digest = Digest().then(backend.state_format()).then(kPageTokens);
  digest = with_checkpoint(digest, checkpoint);
  // A head that keeps no state changes none. The probe's logits do not tell how one that does stores its cache.
  if (const StateSpec& spec = model.state_spec(); spec.has_last_row()) {
    const CacheTypes types = spec.cache_slots().back().layout.types;
    digest =
        with_checkpoint(digest, *draft_head).then(static_cast<int>(types.keys)).then(static_cast<int>(types.values));
  }
  return with_probe(digest, model, backend);
}

}  // namespace weir

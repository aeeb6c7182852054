#include "engine/loading/state_identity.h"

#include <chrono>
#include <filesystem>
#include <type_traits>
#include <utility>
#include <variant>

#include "engine/loading/weight_files.h"
#include "formats/checkpoint.h"
#include "formats/model_files.h"
#include "models/model.h"
#include "models/towers/towers.h"
#include "state/state_pool.h"

namespace weir {
namespace {

constexpr size_t kSampleBytes = 4096;
constexpr size_t kHashedPieceBytes = size_t{256} << 10;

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
    std::error_code gone;  // then no snapshot has this identity
    digest = digest.then(static_cast<int64_t>(file_size(path, gone)))
                 .then(last_write_time(path, gone).time_since_epoch().count());
  }
  return digest;
}

// Weights that still lie in their file.
struct FileStretch {
  const MappedFile* file;
  std::span<const std::byte> bytes;
};

// Hashes the weights that were copied or computed at load, which are few, and adds the others to `stretches`.
Digest with_copied_weights(Digest digest, const Checkpoint& checkpoint, std::vector<FileStretch>& stretches) {
  for (const auto& [name, data] : checkpoint.tensors) {
    if (!data.scales.empty()) digest = digest.then(std::span(data.scales));
    for (const std::byte* matrix : data.matrices) {
      const std::span bytes(matrix, data.rows * row_bytes(data.type, data.columns));
      if (const MappedFile* file = MappedFile::holding(matrix)) {
        stretches.push_back({file, bytes});
      } else {
        digest = digest.then_bytes(bytes);
      }
    }
  }
  return digest;
}

Digest hash_stretches(std::span<const FileStretch> stretches, const std::stop_token& stop) {
  Digest digest;
  std::vector<std::byte> buffer(kHashedPieceBytes);
  for (const FileStretch& stretch : stretches) {
    for (size_t done = 0; done < stretch.bytes.size() && !stop.stop_requested(); done += buffer.size()) {
      const std::span piece = std::span(buffer).first(std::min(buffer.size(), stretch.bytes.size() - done));
      stretch.file->copy(&stretch.bytes[done], piece);
      digest = digest.then_bytes(piece);
    }
  }
  return digest;
}

// Whether a further write could leave the stamp as it is. Clocks of files tick every 10 ms at worst, or else in
// seconds.
bool is_within_a_tick(const FileStamp& stamp) {
  using namespace std::chrono;
  const nanoseconds changed(stamp.changed);
  const milliseconds tick(changed % seconds(1) == seconds(0) ? 2000 : 20);
  return system_clock::now().time_since_epoch() - tick < changed;
}

Digest stamp_of(Digest digest, std::span<const FileStretch> stretches) {
  for (size_t index = 0; index < stretches.size(); ++index) {
    const FileStretch& stretch = stretches[index];
    const MappedFile& file = *stretch.file;
    if (index == 0 || stretches[index - 1].file != stretch.file) {
      if (is_within_a_tick(file.stamp())) return {};
      // Not every file system keeps its inodes' numbers apart.
      digest = digest.then(absolute(file.path()).native()).then(std::span(&file.stamp(), 1));
    }
    digest = digest.then(stretch.bytes.data() - file.bytes().data());
  }
  return digest;
}

Digest with_cache_types(const Digest& digest, const CacheSlot& slot) {
  return digest.then(static_cast<int>(slot.layout.types.keys)).then(static_cast<int>(slot.layout.types.values));
}

// Tells --weights and the cache's types.
Digest with_stored_types(Digest digest, const Model& model) {
  for (const MatrixFacts& matrix : model.facts().matrices)
    if (!matrix.is_head) digest = digest.then(describe(matrix.type).name);
  for (const CacheSlot& slot : model.state_spec().without_head().cache_slots()) digest = with_cache_types(digest, slot);
  return digest;
}

// They tell a build whose arithmetic differs in the last bit.
std::vector<float> probe_logits(const Model& model, Backend& backend) {
  const int vocabulary = model.facts().vocabulary;
  const std::vector<int32_t> tokens{0, vocabulary / 7, vocabulary / 3, vocabulary / 2};
  const int count = static_cast<int>(tokens.size());
  StatePool pool(backend, model.state_spec(), model.state_spec().bytes_for({.context = count, .chunk = count}));
  Sequence sequence;
  const Extension extension{&sequence, tokens, 1};
  const Step step = pool.reserve({&extension, 1});
  std::vector<float> logits(vocabulary);
  backend.read(model.logits(model.forward(step.batch())), logits);
  return logits;
}

}  // namespace

StateIdentity state_identity(const Checkpoint& checkpoint, const Checkpoint* draft_head, WeightFiles& files,
                             const Model& model, Backend& backend) {
  const auto with_samples = [](const Digest& digest, const Checkpoint& part) {
    return with_tensor_samples(with_settings(digest, part.metadata), part);
  };
  const auto start = [&](const std::string& format) {
    return with_samples(Digest().then(format).then(kPageTokens), checkpoint);
  };
  const std::vector<float> logits = probe_logits(model, backend);
  std::vector<FileStretch> stretches;
  StateIdentity identity;
  identity.outline = with_stored_types(with_copied_weights(start(backend.state_format()), checkpoint, stretches), model)
                         .then(std::span(logits));
  identity.stamp = stamp_of(identity.outline, stretches);
  identity.hash_weights = [stretches = std::move(stretches), &files](const std::stop_token& stop) {
    const Digest digest = hash_stretches(stretches, stop);
    files.check();
    return digest;
  };

  // Version 1 took the files' sizes and times for their contents. What it hashed, and in which order, has to stay.
  const Digest first = with_file_times(start(backend.first_state_format()), checkpoint.source());
  identity.first_identity = first.then(std::span(logits));
  // A head that keeps no state changes none.
  if (const StateSpec& spec = model.state_spec(); spec.has_head_state()) {
    const CacheSlot& slot = spec.cache_slots().back();
    identity.head = with_cache_types(with_samples({}, *draft_head), slot);
    identity.first_identity_with_head =
        with_cache_types(with_file_times(with_samples(first, *draft_head), draft_head->source()), slot)
            .then(std::span(logits));
  }
  return identity;
}

Digest tower_identity(const Checkpoint& towers, const std::string& state_format) {
  std::vector<FileStretch> stretches;
  const Digest outline = with_copied_weights(
      with_settings(Digest().then(kTowerVersion).then(state_format), towers.metadata), towers, stretches);
  return outline.then(hash_stretches(stretches, {}).hex());
}

Digest tower_stamp(const Checkpoint& towers, const std::string& state_format) {
  std::vector<FileStretch> stretches;
  const Digest outline =
      with_copied_weights(with_settings(Digest().then(state_format), towers.metadata), towers, stretches);
  return stamp_of(outline, stretches);
}

}  // namespace weir

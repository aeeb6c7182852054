#include "formats/hub/header_check.h"

#include <algorithm>
#include <fstream>

#include "formats/family_files.h"
#include "formats/gguf/gguf.h"

namespace weir {
namespace {

constexpr uint64_t kFirstRequestBytes = 64 << 10;
constexpr uint64_t kMostHeaderBytes = 256 << 20;  // of all shards; Gemma's vocabulary takes 16 MiB
constexpr int kLongestMadeUpVector = 1 << 16;

// Models check the values of some vectors, and a zero is no valid divisor or scale.
Checkpoint with_made_up_vectors(Checkpoint checkpoint) {
  const auto ones = std::make_shared<const std::vector<float>>(kLongestMadeUpVector, 1.0F);
  for (auto& [name, data] : checkpoint.tensors) {
    if (data.type != WeightType::f32 || data.rows != 1 || data.columns > kLongestMadeUpVector) continue;
    data.matrices.assign(data.matrices.size(), reinterpret_cast<const std::byte*>(ones->data()));
    data.owner = ones;
    data.mapped = false;
  }
  return checkpoint;
}

class HeaderCheck {
 public:
  HeaderCheck(HubClient& client, const Listing& listing, const RepositoryCache& cache, bool reads_cache)
      : client_(client), listing_(listing), cache_(cache), reads_cache_(reads_cache) {}

  bool has_read_cache() const { return has_read_cache_; }

  FileStarts run(const std::string& first, FileKind kind) {
    FileStarts starts;
    for (const std::string& shard : shard_names(first)) starts[shard] = fetch_start(shard);

    const auto open = [&](const std::string& source) {
      const std::string name = source.substr(source_of("").size());
      return MappedFile::stand_in(starts.at(name), listing_.files.at(name).size, source);
    };
    const Families families = client_.options().families;
    const auto read = [&](CheckpointPart part) {
      return with_made_up_vectors(read_gguf(source_of(first), families, part, open));
    };
    if (kind == FileKind::draft_head) {
      extract_draft_head(families, read(CheckpointPart::draft_head));
    } else if (kind == FileKind::projector) {
      if (read(CheckpointPart::towers).tensors.empty()) throw LoadError("{}: is no mmproj file", source_of(first));
    } else if (kind == FileKind::model) {
      client_.options().check_model(read(CheckpointPart::model));
    } else {
      const Checkpoint file = read(CheckpointPart::supplement);
      const std::string type = file.metadata.get("general.type", std::string("model"));
      if (kind == FileKind::adapter && type != "adapter") throw LoadError("{}: is no LoRA adapter", file.source());
      if (type == "model") client_.options().check_model(read(CheckpointPart::model));
    }
    return starts;
  }

 private:
  std::string source_of(const std::string& name) const { return client_.repository() + ":" + name; }

  // A header does not state its size, so this asks for twice as much until it ends.
  std::string fetch_start(const std::string& name) {
    const RemoteFile& file = listed_file(listing_, name, client_.repository());
    std::string bytes;
    for (uint64_t needed = 1; needed > bytes.size(); needed = gguf_header_bytes(bytes, source_of(name))) {
      if (needed > file.size)
        throw LoadError("{}: truncated: the header reaches past the file's {} bytes", source_of(name), file.size);
      if (needed > room_)
        throw LoadError("{}: its header exceeds the limit of {} bytes", source_of(name), kMostHeaderBytes);
      const uint64_t end = std::min({std::max({needed, kFirstRequestBytes, 2 * bytes.size()}), file.size, room_});
      if (reads_cache_) read_cached(file, end, bytes);
      client_.get_bytes(file, bytes.size(), end, [&](std::string_view piece) { bytes += piece; });
    }
    room_ -= bytes.size();
    return bytes;
  }

  void read_cached(const RemoteFile& file, uint64_t end, std::string& bytes) {
    std::ifstream stream(cache_.has_blob(file) ? cache_.blob(file.hash) : cache_.blob_part(file.hash),
                         std::ios::binary);
    const size_t held = bytes.size();
    bytes.resize(end);
    stream.seekg(static_cast<std::streamoff>(held)).read(&bytes[held], static_cast<std::streamsize>(end - held));
    bytes.resize(held + stream.gcount());
    has_read_cache_ = has_read_cache_ || bytes.size() > held;
  }

  HubClient& client_;
  const Listing& listing_;
  const RepositoryCache& cache_;
  bool reads_cache_;
  bool has_read_cache_ = false;
  uint64_t room_ = kMostHeaderBytes;
};

}  // namespace

FileStarts check_remote_gguf(HubClient& client, const Listing& listing, const RepositoryCache& cache,
                             const std::string& first, FileKind kind) {
  // What an earlier download left may be damaged, so only the hub's own bytes can get a file refused.
  for (bool reads_cache = true;; reads_cache = false) {
    HeaderCheck check(client, listing, cache, reads_cache);
    try {
      return check.run(first, kind);
    } catch (const LoadError&) {
      if (!check.has_read_cache()) throw;
    }
  }
}

}  // namespace weir

#include "formats/gguf/gguf.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <optional>
#include <type_traits>
#include <utility>

#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/family_files.h"
#include "formats/gguf/conventions.h"
#include "formats/model_files.h"

namespace weir {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint64_t kMostEntries = 1 << 24;  // keys, tensors, or elements of an array
constexpr uint32_t kMostDimensions = 4;

enum class ValueType : uint32_t { u8, i8, u16, i16, u32, i32, f32, boolean, string, array, u64, i64, f64 };

// By type id.
constexpr std::array<std::string_view, 44> kTensorTypeNames{
    "F32",        "F16",        "Q4_0",       "Q4_1",  "Q4_2",     "Q4_3",     "Q5_0",     "Q5_1",    "Q8_0",
    "Q8_1",       "Q2_K",       "Q3_K",       "Q4_K",  "Q5_K",     "Q6_K",     "Q8_K",     "IQ2_XXS", "IQ2_XS",
    "IQ3_XXS",    "IQ1_S",      "IQ4_NL",     "IQ3_S", "IQ2_S",    "IQ4_XS",   "I8",       "I16",     "I32",
    "I64",        "F64",        "IQ1_M",      "BF16",  "Q4_0_4_4", "Q4_0_4_8", "Q4_0_8_8", "TQ1_0",   "TQ2_0",
    "IQ4_NL_4_4", "IQ4_NL_4_8", "IQ4_NL_8_8", "MXFP4", "NVFP4",    "Q1_0",     "Q2_0",     "F8_E4M3"};

std::string tensor_type_name(uint32_t id) {
  return id < kTensorTypeNames.size() ? std::string(kTensorTypeNames[id]) : fmt::format("id {}", id);
}

struct TruncatedHeaderError : LoadError {
  TruncatedHeaderError(const std::string& path, size_t size, uint64_t needed)
      : LoadError("{}: truncated: the header reaches past the file's {} bytes", path, size), needed_bytes(needed) {}

  uint64_t needed_bytes;
};

// Reads a header from front to back. No call reads past the file's end.
class HeaderReader {
 public:
  HeaderReader(std::string_view bytes, const std::string& path) : bytes_(bytes), path_(path) {}

  size_t position() const { return position_; }

  std::string_view take(uint64_t size) {
    if (size > bytes_.size() - position_)
      throw TruncatedHeaderError(path_, bytes_.size(), std::max(size, position_ + size));  // the sum may wrap
    position_ += size;
    return bytes_.substr(position_ - size, size);
  }

  template <typename Number>
  Number number() {
    Number value{};
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  std::string_view text() { return take(number<uint64_t>()); }

  std::string name() {
    const std::string_view name = text();
    check_name(name, path_);
    return std::string(name);
  }

  uint64_t count(std::string_view what) {
    const auto count = number<uint64_t>();
    if (count > kMostEntries) throw LoadError("{}: {} {} exceed the limit of {}", path_, count, what, kMostEntries);
    return count;
  }

  Metadata::Value value(const std::string& key) {
    auto type = number<ValueType>();
    std::optional<uint64_t> length;
    if (type == ValueType::array) {
      type = number<ValueType>();
      length = count("elements of " + key);
    }
    switch (type) {
      case ValueType::u8: return numbers<uint8_t>(length);
      case ValueType::i8: return numbers<int8_t>(length);
      case ValueType::u16: return numbers<uint16_t>(length);
      case ValueType::i16: return numbers<int16_t>(length);
      case ValueType::u32: return numbers<uint32_t>(length);
      case ValueType::i32: return numbers<int32_t>(length);
      case ValueType::u64: return numbers<uint64_t>(length);
      case ValueType::i64: return numbers<int64_t>(length);
      case ValueType::f32: return numbers<float>(length);
      case ValueType::f64: return numbers<double>(length);
      case ValueType::boolean: return length ? numbers<uint8_t>(length) : Metadata::Value(number<uint8_t>() != 0);
      case ValueType::string: return strings(length);
      case ValueType::array: throw LoadError("{}: {} is an array of arrays, which is not supported", path_, key);
    }
    throw LoadError("{}: {} has the unknown value type {}", path_, key, static_cast<uint32_t>(type));
  }

 private:
  template <typename Number>
  auto widened() {
    if constexpr (std::is_floating_point_v<Number>) {
      return double{number<Number>()};
    } else if constexpr (std::is_same_v<Number, uint64_t>) {
      // No size that weir reads comes near this, and it stays out of range for an int.
      return static_cast<int64_t>(std::min<uint64_t>(number<Number>(), std::numeric_limits<int64_t>::max()));
    } else {
      return int64_t{number<Number>()};
    }
  }

  template <typename Number>
  Metadata::Value numbers(std::optional<uint64_t> length) {
    if (!length) return widened<Number>();
    using Element = std::conditional_t<std::is_floating_point_v<Number>, float, int64_t>;
    HeaderReader elements(take(*length * sizeof(Number)), path_);
    std::vector<Element> values(*length);
    for (Element& element : values) element = static_cast<Element>(elements.widened<Number>());
    return values;
  }

  Metadata::Value strings(std::optional<uint64_t> length) {
    if (!length) return std::string(text());
    StringList list;
    for (uint64_t index = 0; index < *length; ++index) list.push_back(text());
    return list;
  }

  std::string_view bytes_;
  const std::string& path_;
  size_t position_ = 0;
};

// Ollama's files hold vision and audio towers, and a multi-token prediction head under its snapshot names.
bool is_wanted_tensor(std::string_view name, CheckpointPart part) {
  if (name.starts_with("mtp.")) return part == CheckpointPart::draft_head;
  constexpr std::string_view kTowers[]{
      "v.", "a.", "mm.", "model.vision_tower.", "model.audio_tower.", "model.embed_vision.", "model.embed_audio."};
  return std::any_of(std::begin(kTowers), std::end(kTowers), [&](auto tower) { return name.starts_with(tower); }) ==
         (part == CheckpointPart::towers);
}

// Leaves out the tensors that are neither used nor of a known size.
std::vector<StoredTensor> read_tensor_table(HeaderReader& header, uint64_t count, const std::string& path,
                                            CheckpointPart part) {
  std::vector<StoredTensor> tensors;
  for (uint64_t index = 0; index < count; ++index) {
    StoredTensor tensor{.name = header.name()};
    const auto dimensions = header.number<uint32_t>();
    if (dimensions > kMostDimensions) throw LoadError("{}: tensor {} has {} dimensions", path, tensor.name, dimensions);
    for (uint32_t axis = 0; axis < dimensions; ++axis)
      tensor.shape.insert(tensor.shape.begin(), header.number<uint64_t>());
    const std::string type_name = tensor_type_name(header.number<uint32_t>());
    tensor.offset = header.number<uint64_t>();
    if (set_stored_type(tensor, type_name)) {
      tensors.push_back(std::move(tensor));
    } else if (is_wanted_tensor(tensor.name, part)) {
      throw LoadError("{}: tensor {} has type {}, which is not supported", path, tensor.name, type_name);
    }
  }
  return tensors;
}

// Forks of llama.cpp gave the newest ids to layouts of their own. Those show in a tensor's size, since writers leave no
// gaps. `room` reaches to the next tensor, or to the file's end.
void refuse_forked_layout(const StoredTensor& tensor, uint64_t bytes, uint64_t room, uint64_t alignment,
                          const std::string& path) {
  using enum WeightType;
  const bool is_disputed = tensor.type == nvfp4 || tensor.type == q1_0 || tensor.type == q2_0 || tensor.type == f8_e4m3;
  if (!is_disputed || (bytes <= room && room <= round_up(bytes, alignment))) return;
  throw LoadError(
      "{}: tensor {} takes {} bytes, but as {} it would take {}; a fork of llama.cpp wrote it in a type of its own, "
      "which is not supported",
      path, tensor.name, room, describe(tensor.type).name, bytes);
}

void add_tensor(Checkpoint& checkpoint, const std::string& name, WeightData data, const std::string& path) {
  if (!checkpoint.tensors.emplace(name, std::move(data)).second)
    throw LoadError("{}: tensor {} appears twice", path, name);
}

struct GgufFile {
  Checkpoint contents;
  uint64_t tensor_count = 0;  // those left out included
};

// All that precedes the table of tensors.
GgufFile read_keys(HeaderReader& header, const std::string& path) {
  if (header.take(4) != "GGUF") throw LoadError("{}: not a GGUF file", path);
  const auto version = header.number<uint32_t>();
  if (version == 3U << 24) throw LoadError("{}: big-endian GGUF files are not supported", path);
  if (version != 2 && version != 3) throw LoadError("{}: GGUF version {} is not supported", path, version);
  GgufFile result{.contents = Checkpoint{.metadata = Metadata(path)}, .tensor_count = header.count("tensors")};

  Metadata& metadata = result.contents.metadata;
  for (uint64_t keys = header.count("keys"); keys > 0; --keys) {
    const std::string key = header.name();
    if (metadata.contains(key)) throw LoadError("{}: {} appears twice", path, key);
    metadata.set(key, header.value(key));
  }
  return result;
}

GgufFile read_gguf_file(const std::string& path, CheckpointPart part, const GgufOpener& open) {
  const auto file = open(path);
  HeaderReader header(file->text(), path);
  GgufFile result = read_keys(header, path);
  const Metadata& metadata = result.contents.metadata;
  std::vector<StoredTensor> tensors = read_tensor_table(header, result.tensor_count, path, part);
  release_mapped_pages(file->bytes().first(header.position()));

  const int alignment = metadata.get("general.alignment", 32);
  if (alignment <= 0 || !std::has_single_bit(static_cast<unsigned>(alignment)))
    throw LoadError("{}: general.alignment is {}, not a power of two", path, alignment);
  const auto start = round_up<uint64_t>(header.position(), alignment);

  std::stable_sort(tensors.begin(), tensors.end(), [](const auto& a, const auto& b) { return a.offset < b.offset; });
  uint64_t end = 0;
  for (const StoredTensor& tensor : tensors) {
    if (tensor.offset < end) throw LoadError("{}: tensor {} overlaps the one before it", path, tensor.name);
    if (tensor.offset % alignment != 0) throw LoadError("{}: tensor {} is misaligned", path, tensor.name);
    WeightData data = view_tensor(tensor, file, start, path);
    end = tensor.offset + data.bytes();
    const uint64_t next = &tensor == &tensors.back() ? file->bytes().size() - start : (&tensor + 1)->offset;
    refuse_forked_layout(tensor, data.bytes(), next - tensor.offset, alignment, path);
    if (is_wanted_tensor(tensor.name, part))
      add_tensor(result.contents, tensor.name, as_weights(tensor, std::move(data)), path);
  }
  return result;
}

Checkpoint read_gguf_shards(const std::string& path, int count, CheckpointPart part, const GgufOpener& open) {
  const std::vector<std::string> paths = shard_names(path);
  if (std::cmp_not_equal(paths.size(), count))
    throw LoadError("{}: one of {} shards, but its name does not end in -NNNNN-of-{:05}.gguf", path, count, count);

  Checkpoint whole;
  uint64_t tensor_count = 0;
  for (int index = 0; index < count; ++index) {
    GgufFile shard = read_gguf_file(paths[index], part, open);
    const int stated_index = shard.contents.metadata.get<int>("split.no");
    const int stated_count = shard.contents.metadata.get<int>("split.count");
    if (stated_index != index || stated_count != count)
      throw LoadError("{}: holds shard {} of {}", paths[index], int64_t{stated_index} + 1, stated_count);
    for (auto& [name, data] : shard.contents.tensors) add_tensor(whole, name, std::move(data), paths[index]);
    if (index == 0) whole.metadata = std::move(shard.contents.metadata);
    tensor_count += shard.tensor_count;
  }
  const auto expected = whole.metadata.get<int64_t>("split.tensors.count");
  if (std::cmp_not_equal(tensor_count, expected))
    throw LoadError("{}: the shards hold {} tensors, expected {}", whole.source(), tensor_count, expected);
  return whole;
}

void refuse_other_types(const Metadata& metadata) {
  const std::string& source = metadata.source();
  const auto type = metadata.get<std::string>("general.type", "model");
  if (type == "adapter")
    throw LoadError("{}: this is an adapter, not a model; give it to {}", source, option::kAdapter);
  if (type == "mmproj" || metadata.get<std::string>("general.architecture", "") == "clip")
    throw LoadError("{}: this is an mmproj file, not a model; give it to {}", source, option::kProjector);
  if (type == "imatrix") throw LoadError("{}: this is an imatrix file, not a model", source);
}

// The converter can write a part of a model, with all of the model's keys.
void refuse_fragment(const Checkpoint& checkpoint) {
  if (checkpoint.tensors.size() == 1 && checkpoint.find(kLayerEmbeddings) != nullptr)
    throw LoadError("{}: this holds only per-layer embeddings, not a model; give it to {}", checkpoint.source(),
                    option::kEmbeddingTable);
  const auto first = checkpoint.tensors.lower_bound("blk.0.");
  const bool has_first_block = first != checkpoint.tensors.end() && first->first.starts_with("blk.0.");
  if (checkpoint.metadata.contains(checkpoint.architecture() + ".nextn_predict_layers") && !has_first_block &&
      !checkpoint.tensors.empty())
    throw LoadError("{}: this holds only a draft head, not a model; give it to {}", checkpoint.source(),
                    option::kDraftHead);
}

}  // namespace

Checkpoint read_gguf(const std::filesystem::path& path, Families families, CheckpointPart part,
                     const GgufOpener& open) {
  Checkpoint checkpoint = read_gguf_file(path, part, open).contents;
  const int shards = checkpoint.metadata.get("split.count", 1);
  if (shards > 1) checkpoint = read_gguf_shards(path, shards, part, open);
  if (part == CheckpointPart::model) refuse_other_types(checkpoint.metadata);
  check_name(checkpoint.architecture(), checkpoint.source());
  const FamilyFiles* const family =
      part == CheckpointPart::towers ? nullptr : find_family(families, checkpoint.architecture());
  if (family != nullptr && part == CheckpointPart::model) {
    check_gguf_keys(checkpoint.metadata, *family);
    refuse_fragment(checkpoint);
  }
  if (family != nullptr && family->normalise != nullptr) family->normalise(checkpoint);
  fold_tensor_scales(checkpoint, family != nullptr && family->scales_routing);
  split_joined_tensors(checkpoint, family != nullptr && family->gates_queries);
  return checkpoint;
}

uint64_t gguf_header_bytes(std::string_view start, const std::string& path) try {
  HeaderReader header(start, path);
  read_tensor_table(header, read_keys(header, path).tensor_count, path, CheckpointPart::model);
  return header.position();
} catch (const TruncatedHeaderError& error) {
  return error.needed_bytes;
}

}  // namespace weir

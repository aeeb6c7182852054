#include "formats/stored_tensor.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"

namespace weir {
namespace {

constexpr size_t kLongestName = 1024;
constexpr uint64_t kLargestStack = 1 << 20;

}  // namespace

bool set_stored_type(StoredTensor& tensor, std::string_view type_name) {
  for (int index = 0; index < kWeightTypeCount; ++index) {
    tensor.type = static_cast<WeightType>(index);
    if (describe(tensor.type).name == type_name) return true;
  }
  const bool is_order = tensor.name.find("ordering") != std::string::npos && (type_name == "I32" || type_name == "I64");
  const bool is_hash = tensor.name.find(".ple_embedding.") != std::string::npos && type_name == "I64";
  if ((!is_order && !is_hash) || tensor.shape.size() != 1) return false;
  tensor.type = WeightType::f32;
  tensor.shape.push_back(type_name == "I32" ? 1 : 2);
  if (is_order) tensor.integer_words = static_cast<int>(tensor.shape.back());
  return true;
}

WeightData as_weights(const StoredTensor& tensor, WeightData view) {
  if (tensor.integer_words == 0) return view;
  const size_t size = sizeof(float) * tensor.integer_words;
  std::vector<float> ids(view.rows);
  for (size_t index = 0; index < ids.size(); ++index) {
    uint64_t id = 0;  // a negative one becomes too large
    std::memcpy(&id, view.matrices.front() + index * size, size);
    ids[index] = static_cast<float>(id);
  }
  return WeightData::from_floats(std::move(ids), 1, view.rows);
}

std::shared_ptr<const MappedFile> map_weights(const std::string& path) {
  auto file = std::make_shared<const MappedFile>(path);
  if (file->text().starts_with("version https://git-lfs"))
    throw LoadError("{}: this is a Git LFS pointer; fetch the weights with `git lfs pull`", path);
  return file;
}

std::vector<const MappedFile*> mapped_files_of(
    std::initializer_list<const std::map<std::string, WeightData, std::less<>>*> groups) {
  std::set<const MappedFile*> files;
  for (const auto* tensors : groups) {
    if (tensors == nullptr) continue;
    for (const auto& [name, data] : *tensors)
      for (const std::byte* matrix : data.matrices) files.insert(MappedFile::holding(matrix));
  }
  files.erase(nullptr);
  return {files.begin(), files.end()};
}

void check_name(std::string_view name, const std::string& path) {
  if (name.size() > kLongestName)
    throw LoadError("{}: a name of {} bytes exceeds the limit of {}", path, name.size(), kLongestName);
  if (std::any_of(name.begin(), name.end(), [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }))
    throw LoadError("{}: the name {} holds control characters", path, quote(name));
}

WeightData view_tensor(const StoredTensor& tensor, const std::shared_ptr<const MappedFile>& file, uint64_t start,
                       const std::string& path) {
  const auto bad_shape = [&] {
    return LoadError("{}: tensor {} has the impossible shape [{}]", path, tensor.name, fmt::join(tensor.shape, ", "));
  };
  uint64_t count = 1;
  uint64_t rows = 1;
  uint64_t columns = 1;
  for (const uint64_t size : tensor.shape) {
    count *= rows;
    rows = columns;
    columns = size;
    if (size == 0 || size > std::numeric_limits<int>::max() || count > kLargestStack) throw bad_shape();
  }
  const WeightTypeInfo& type = describe(tensor.type);
  if (columns % type.block_values != 0) {
    throw LoadError("{}: tensor {} has rows of {} values, but {} needs a multiple of {}", path, tensor.name, columns,
                    type.name, type.block_values);
  }

  // Under 2^31 rows of under 2^33 bytes cannot overflow.
  const uint64_t matrix_bytes = rows * row_bytes(tensor.type, static_cast<int64_t>(columns));
  const uint64_t size = file->bytes().size();
  if (start > size || tensor.offset > size - start || count > (size - start - tensor.offset) / matrix_bytes)
    throw LoadError("{}: truncated: tensor {} reaches past the file's {} bytes", path, tensor.name, size);

  WeightData data{.type = tensor.type,
                  .rows = static_cast<int>(rows),
                  .columns = static_cast<int>(columns),
                  .owner = file,
                  .mapped = true};
  for (uint64_t index = 0; index < count; ++index)
    data.matrices.push_back(file->bytes().data() + start + tensor.offset + index * matrix_bytes);
  return data;
}

}  // namespace weir

// What GGUF and safetensors files have in common: named, typed, row-major tensors at offsets of a mapped file.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/os/mapped_file.h"
#include "compute/weights.h"

namespace weir {

struct StoredTensor {
  std::string name;
  WeightType type = WeightType::f32;
  std::vector<uint64_t> shape;  // the outermost dimension first
  uint64_t offset = 0;          // from the start of the file's data section
  int integer_words = 0;        // for token ids, which are viewed as this many floats each
};

// By a name such as "BF16" or "Q4_K". Returns whether weir reads it. Of integer tensors it reads only a draft head's
// order of tokens and the constants of a hash, for which `tensor` then describes floats of the same size.
bool set_stored_type(StoredTensor& tensor, std::string_view type_name);
// Converts the view of token ids to floats, which hold them exactly. Any other view stays as it is.
WeightData as_weights(const StoredTensor& tensor, WeightData view);

// Refuses what a clone without Git LFS holds in place of the weights.
std::shared_ptr<const MappedFile> map_weights(const std::string& path);

// The files that these tensors lie in, each once. A group may be null.
std::vector<const MappedFile*> mapped_files_of(
    std::initializer_list<const std::map<std::string, WeightData, std::less<>>*> groups);

// Keys and tensor names appear in messages, so each has to be one short line.
void check_name(std::string_view name, const std::string& path);

// Throws LoadError unless the shape is sound and the tensor lies within `file`, whose data section begins at `start`.
WeightData view_tensor(const StoredTensor& tensor, const std::shared_ptr<const MappedFile>& file, uint64_t start,
                       const std::string& path);

}  // namespace weir

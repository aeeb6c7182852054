// Writers of small model files, sound or not.
#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "formats/checkpoint.h"

namespace weir {

class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path write(const std::string& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

std::string file_text(const std::filesystem::path& path);

// The message of the LoadError that `action` throws, which has to be one line; empty if it throws none.
std::string load_error(const std::function<void()>& action);
// The same for reading a checkpoint and every byte of its tensors.
std::string read_error(const std::filesystem::path& path);

template <typename Number>
std::string bytes_of(Number value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

class GgufBuilder {
 public:
  explicit GgufBuilder(const std::string& architecture = "test") { text("general.architecture", architecture); }

  GgufBuilder& raw(const std::string& key, uint32_t type, const std::string& value);
  GgufBuilder& text(const std::string& key, const std::string& value);
  GgufBuilder& integer(const std::string& key, int32_t value) { return raw(key, 5, bytes_of(value)); }
  GgufBuilder& integers(const std::string& key, const std::vector<int32_t>& values);
  // The file has 128 bytes for each tensor. `shape` has the innermost dimension first.
  GgufBuilder& tensor(const std::string& name, const std::vector<uint64_t>& shape = {32}, uint32_t type = 0);
  GgufBuilder& tensor_at(const std::string& name, const std::vector<uint64_t>& shape, uint32_t type, uint64_t offset);
  std::string bytes() const;

 private:
  std::string keys_;
  std::string tensors_;
  uint64_t key_count_ = 0;
  uint64_t tensor_count_ = 0;
};

struct TestTensor {
  std::vector<int> shape{1};
  std::vector<float> values{0};
  std::string type = "F32";  // only the header says so
};

using TestTensors = std::map<std::string, TestTensor>;

std::string safetensors_bytes(const TestTensors& tensors);

}  // namespace weir

#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>

namespace weir {

// A whole regular file, mapped read-only.
class MappedFile {
 public:
  // Throws LoadError.
  explicit MappedFile(const std::filesystem::path& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()}; }

 private:
  std::span<const std::byte> bytes_;
};

// Takes part of a MappedFile out of the process's resident memory. It stays readable.
void release_mapped_pages(std::span<const std::byte> bytes);

}  // namespace weir

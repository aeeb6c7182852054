#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string_view>

#include "base/os/files.h"
#include "base/pinned.h"

namespace weir {

// What the system records of a file. Times are in nanoseconds since 1970.
struct FileStamp {
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t links = 0;
  int64_t size = 0;
  int64_t modified = 0;
  int64_t changed = 0;  // unlike `modified`, no program can set it back

  bool operator==(const FileStamp&) const = default;
};

// A whole regular file, mapped read-only. Its bytes follow what is written to the file: see FileWatch.
class MappedFile : Pinned {
 public:
  // Throws LoadError.
  explicit MappedFile(const std::filesystem::path& path);
  ~MappedFile();

  std::span<const std::byte> bytes() const { return bytes_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()}; }

  // A file in memory. All after its start is a hole, which costs nothing until it is read. `name` is for errors.
  static std::shared_ptr<const MappedFile> stand_in(std::string_view start, uint64_t size, const std::string& name);

  // The one whose bytes hold this address, or null.
  static const MappedFile* holding(const std::byte* address);

  const std::filesystem::path& path() const { return path_; }
  int descriptor() const { return descriptor_.number(); }
  // As it was when the file was mapped, and as it is now. The latter is all zeros if the file cannot be reached.
  const FileStamp& stamp() const { return stamp_; }
  FileStamp read_stamp() const;
  // Whether a page could not be read, as after a truncation. All bytes are zeros from then on.
  bool is_lost() const;

  // Copies some of bytes() without making them resident. Throws Error.
  void copy(const std::byte* first, std::span<std::byte> target) const;
  // Has the system start to read just these of bytes() into its cache, for a copy() that follows.
  void announce(std::span<const std::byte> part) const;

  // Reads some of bytes() past the system's cache, where the file system allows that. `room` is kDirectSlack longer
  // than they are. Returns where in it they begin. Throws Error.
  const std::byte* read_directly(std::span<const std::byte> part, std::span<std::byte> room) const;
  static constexpr size_t kDirectSlack = size_t{3} * 4096;

 private:
  std::filesystem::path path_;
  Descriptor descriptor_;
  FileStamp stamp_;
  std::span<const std::byte> bytes_;
  mutable std::once_flag opened_directly_;
  mutable std::optional<Descriptor> direct_;
};

// Takes part of a MappedFile out of the process's resident memory. It stays readable.
void release_mapped_pages(std::span<const std::byte> bytes);

}  // namespace weir

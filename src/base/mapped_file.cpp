#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <system_error>

#include "base/error.h"

namespace weir {

MappedFile::MappedFile(const std::filesystem::path& path) {
  std::error_code failure;
  const size_t size = std::filesystem::file_size(path, failure);
  if (failure) throw LoadError("{}: {}", path.string(), failure.message());
  if (size == 0) return;

  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* address = descriptor < 0 ? MAP_FAILED : mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  failure.assign(errno, std::generic_category());
  if (descriptor >= 0) close(descriptor);
  if (address == MAP_FAILED) throw LoadError("{}: {}", path.string(), failure.message());
  bytes_ = {static_cast<const std::byte*>(address), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void release_mapped_pages(std::span<const std::byte> bytes) {
  const size_t into_page = reinterpret_cast<uintptr_t>(bytes.data()) % getpagesize();
  madvise(const_cast<std::byte*>(bytes.data() - into_page), bytes.size() + into_page, MADV_DONTNEED);
}

}  // namespace weir

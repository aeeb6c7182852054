#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <system_error>

#include "base/arithmetic.h"
#include "base/error.h"

namespace weir {
namespace {

// Touching one byte can make this much of a file resident, so this much is released around it. A mapping owns whole
// granules of the address space, which keeps that from reaching any other memory.
constexpr size_t kGranule = size_t{2} << 20;

size_t offset_in_granule(const void* address) { return reinterpret_cast<uintptr_t>(address) % kGranule; }

void* map_in_granules(int descriptor, size_t size) {
  const size_t owned = round_up(size, kGranule);
  void* reserved = mmap(nullptr, owned + kGranule, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reserved == MAP_FAILED) return MAP_FAILED;
  const size_t lead = kGranule - offset_in_granule(reserved);
  std::byte* start = static_cast<std::byte*>(reserved) + lead;
  munmap(reserved, lead);
  if (lead < kGranule) munmap(start + owned, kGranule - lead);
  void* address = mmap(start, size, PROT_READ, MAP_SHARED | MAP_FIXED, descriptor, 0);
  if (address == MAP_FAILED) munmap(start, owned);
  return address;
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path) {
  std::error_code failure;
  const size_t size = std::filesystem::file_size(path, failure);
  if (failure) throw LoadError("{}: {}", path.string(), failure.message());
  if (size == 0) return;

  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* address = descriptor < 0 ? MAP_FAILED : map_in_granules(descriptor, size);
  failure.assign(errno, std::generic_category());
  if (descriptor >= 0) close(descriptor);
  if (address == MAP_FAILED) throw LoadError("{}: {}", path.string(), failure.message());
  bytes_ = {static_cast<const std::byte*>(address), size};
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), round_up(bytes_.size(), kGranule));
}

void release_mapped_pages(std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  const size_t lead = offset_in_granule(bytes.data());
  madvise(const_cast<std::byte*>(bytes.data() - lead), round_up(lead + bytes.size(), kGranule), MADV_DONTNEED);
}

}  // namespace weir

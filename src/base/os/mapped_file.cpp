#include "base/os/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/os/mapping_guard.h"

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

LoadError file_failure(const std::filesystem::path& path) {
  return LoadError("{}: {}", path.string(), std::generic_category().message(errno));
}

int open_regular_file(const std::filesystem::path& path) {
  // It fails for any other kind of file, such as a pipe, whose opening could wait for ever.
  std::error_code failure;
  static_cast<void>(std::filesystem::file_size(path, failure));
  if (failure) throw LoadError("{}: {}", path.string(), failure.message());
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw file_failure(path);
  return descriptor;
}

int64_t nanoseconds_of(const timespec& time) {
  // Unsigned, since a file may claim any year.
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path)
    : path_(path), descriptor_(open_regular_file(path)), stamp_(read_stamp()) {
  const auto size = static_cast<size_t>(stamp_.size);
  if (size == 0) return;
  void* address = map_in_granules(descriptor(), size);
  if (address == MAP_FAILED && errno == ENOMEM)
    throw LoadError("{}: its {} MiB do not fit in the address space; see `ulimit -v`", path.string(), size >> 20);
  if (address == MAP_FAILED) throw file_failure(path);
  bytes_ = {static_cast<const std::byte*>(address), size};
  guard_mapping(bytes_, *this);
}

MappedFile::~MappedFile() {
  if (bytes_.empty()) return;
  unguard_mapping(bytes_.data());
  munmap(const_cast<std::byte*>(bytes_.data()), round_up(bytes_.size(), kGranule));
}

std::shared_ptr<const MappedFile> MappedFile::stand_in(std::string_view start, uint64_t size, const std::string& name) {
  const Descriptor file(memfd_create("start", MFD_CLOEXEC));
  if (write(file.number(), start.data(), start.size()) != std::ssize(start) ||
      ftruncate(file.number(), static_cast<off_t>(size)) != 0)
    throw file_failure(name);
  return std::make_shared<const MappedFile>(fmt::format("/proc/self/fd/{}", file.number()));
}

const MappedFile* MappedFile::holding(const std::byte* address) { return find_mapping(address).file; }

FileStamp MappedFile::read_stamp() const {
  struct stat status {};
  if (fstat(descriptor(), &status) != 0) return {};
  return {status.st_dev,
          status.st_ino,
          status.st_nlink,
          status.st_size,
          nanoseconds_of(status.st_mtim),
          nanoseconds_of(status.st_ctim)};
}

bool MappedFile::is_lost() const { return find_mapping(bytes_.data()).is_lost; }

void MappedFile::copy(const std::byte* first, std::span<std::byte> target) const {
  if (pread(descriptor(), target.data(), target.size(), first - bytes_.data()) != std::ssize(target))
    throw Error("{} cannot be read to its end", path_.filename().string());
}

void MappedFile::announce(std::span<const std::byte> part) const {
  posix_fadvise(descriptor(), part.data() - bytes_.data(), std::ssize(part), POSIX_FADV_WILLNEED);
}

const std::byte* MappedFile::read_directly(std::span<const std::byte> part, std::span<std::byte> room) const {
  constexpr size_t kBlock = kDirectSlack / 3;
  std::call_once(opened_directly_, [&] {
    direct_.emplace(open(fmt::format("/proc/self/fd/{}", descriptor()).c_str(), O_RDONLY | O_CLOEXEC | O_DIRECT));
  });
  const int file = direct_->number() >= 0 ? direct_->number() : descriptor();
  // The offset, the length and the memory must all be whole blocks.
  std::byte* const start = room.data() + (kBlock - reinterpret_cast<uintptr_t>(room.data()) % kBlock) % kBlock;
  const size_t offset = part.data() - bytes_.data();
  const size_t lead = offset % kBlock;
  const size_t needed = lead + part.size();
  for (size_t done = 0; done < needed;) {
    const ssize_t count =
        pread(file, start + done, round_up(needed, kBlock) - done, static_cast<off_t>(offset - lead + done));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      throw Error("{} cannot be read: {}", path_.filename().string(),
                  count == 0 ? "it has become shorter" : std::generic_category().message(errno));
    }
    done += count;
  }
  return start + lead;
}

void release_mapped_pages(std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  const size_t lead = offset_in_granule(bytes.data());
  madvise(const_cast<std::byte*>(bytes.data() - lead), round_up(lead + bytes.size(), kGranule), MADV_DONTNEED);
}

}  // namespace weir

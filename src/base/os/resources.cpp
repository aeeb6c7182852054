#include "base/os/resources.h"

#include <malloc.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/seating.h"

namespace weir {
namespace {

// For threads that start later, such as those of connections: 16 stacks of the usual size.
constexpr size_t kLaterStackBytes = size_t{128} << 20;

std::atomic<size_t> memory_limit = 0;  // 0 for none

// The number that follows the word `key` in a file of /proc or /sys.
std::optional<size_t> read_field(const std::filesystem::path& path, const std::string& key) {
  std::ifstream file(path);
  size_t value = 0;
  for (std::string word; file >> word;)
    if (word == key && file >> value) return value;
  return std::nullopt;
}

// The folders of this process's control group (version 2) and of its ancestors, each of which may set a limit.
std::vector<std::filesystem::path> control_groups() {
  std::vector<std::filesystem::path> folders{"/sys/fs/cgroup"};
  std::ifstream file("/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with("0::/")) continue;
    for (const auto& part : std::filesystem::path(line.substr(4))) folders.push_back(folders.back() / part);
  }
  return folders;
}

}  // namespace

int usable_cores() {
  size_t count = count_useful_cores(allowed_cores());
  for (const auto& group : control_groups()) {
    size_t quota = 0;
    size_t period = 0;
    if (std::ifstream(group / "cpu.max") >> quota >> period) count = std::min(count, divide_up(quota, period));
  }
  return std::max(1, static_cast<int>(count));
}

size_t available_memory() {
  const std::optional<size_t> kibibytes = read_field("/proc/meminfo", "MemAvailable:");
  size_t bytes = kibibytes ? *kibibytes * 1024 : std::numeric_limits<size_t>::max();
  for (const auto& group : control_groups()) {
    size_t limit = 0;
    if (!(std::ifstream(group / "memory.max") >> limit)) continue;
    // The group's page cache gives way to new allocations; its anonymous memory does not.
    bytes = std::min(bytes, limit - std::min(limit, read_field(group / "memory.stat", "anon").value_or(0)));
  }
  if (const std::optional<size_t> room = address_room())
    bytes = std::min(bytes, *room - std::min(*room / 2, kLaterStackBytes));
  if (const size_t limit = memory_limit)
    bytes = std::min(bytes, limit - std::min(limit, read_field("/proc/self/status", "VmRSS:").value_or(0) * 1024));
  return bytes;
}

void limit_memory(size_t bytes) { memory_limit = bytes; }

bool has_memory_limit() { return memory_limit != 0; }

size_t free_video_memory(long major, long minor) {
  const std::filesystem::path device =
      "/sys/dev/char/" + std::to_string(major) + ":" + std::to_string(minor) + "/device";
  size_t total = 0;
  size_t used = 0;
  std::ifstream(device / "mem_info_vram_total") >> total;
  std::ifstream(device / "mem_info_vram_used") >> used;
  return total - std::min(total, used);
}

std::optional<size_t> address_room() {
  std::optional<size_t> room;
  for (const auto& [resource, field] : {std::pair{RLIMIT_AS, "VmSize:"}, {RLIMIT_DATA, "VmData:"}}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
    const size_t used = read_field("/proc/self/status", field).value_or(0) * 1024;
    const size_t left = limit.rlim_cur - std::min<size_t>(limit.rlim_cur, used);
    room = std::min(room.value_or(left), left);
  }
  return room;
}

void release_freed_memory() { malloc_trim(0); }

bool has_address_limit() {
  static const bool kIsLimited = address_room().has_value();
  return kIsLimited;
}

void* allocate_aligned(size_t bytes) {
  constexpr size_t kLineBytes = 64;
  constexpr size_t kHugePageBytes = size_t{2} << 20;
  constexpr size_t kLargestPageBytes = size_t{64} << 10;  // of the ordinary kind
  const bool huge = bytes >= kHugePageBytes;
  void* memory = nullptr;
  const size_t page_bytes = has_address_limit() ? kLargestPageBytes : kHugePageBytes;
  if (posix_memalign(&memory, huge ? page_bytes : kLineBytes, bytes) != 0) return nullptr;
  if (huge) madvise(memory, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
  return memory;
}

#ifdef __aarch64__
bool has_dot_products() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
bool has_matrix_products() { return (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0; }
#elif defined(__x86_64__)
bool request_tile_registers() {
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM, which older headers lack
  constexpr int kTileData = 18;
  return syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}
#endif

}  // namespace weir

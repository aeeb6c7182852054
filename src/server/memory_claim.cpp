#include "server/memory_claim.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/error.h"
#include "base/os/resources.h"
#include "protocols/api_error.h"

namespace weir {
namespace {

// These cover the copies that a conversation goes through on its way to tokens.
constexpr size_t kClaimPerByte = 16;
constexpr size_t kClaimPerFileByte = 4;
constexpr size_t kClaimPerElement = 64;
constexpr size_t kClaimPerAllocation = 384;  // a string, a key, an array or an object

constexpr size_t kSmallestClaim = size_t{16} << 20;

std::atomic<size_t> claimed_bytes = 0;

// Where the string that opens at `quote` ends.
size_t closing_quote(std::string_view json, size_t quote) {
  size_t index = quote + 1;
  while (index < json.size() && json[index] != '"') index += json[index] == '\\' ? 2 : 1;
  return std::min(index, json.size());
}

// By the string before it. Neither a URL nor base64 has spaces.
bool is_file(std::string_view key, std::string_view value) {
  return (key == "url" || key == "data" || key == "image_url" || key == "audio_url" || key == "image" ||
          key == "audio") &&
         value.find(' ') == std::string_view::npos;
}

}  // namespace

size_t working_memory_of(std::string_view json) {
  size_t bytes = 0;
  size_t file_bytes = 0;
  std::string_view previous;
  for (size_t index = 0; index < json.size(); ++index) {
    const char byte = json[index];
    if (byte == ',') bytes += kClaimPerElement;
    if (byte == '"' || byte == '[' || byte == '{') bytes += kClaimPerAllocation;
    if (byte != '"') continue;
    const size_t start = index + 1;
    index = closing_quote(json, index);
    const std::string_view text = json.substr(start, index - start);
    if (is_file(std::exchange(previous, text), text)) file_bytes += text.size();
  }
  if (json.size() - file_bytes > kLongestRequestText) {
    throw ApiError(413, fmt::format("the request's body is over the limit of {} bytes, not counting images and audio",
                                    kLongestRequestText));
  }
  return bytes + (json.size() - file_bytes) * kClaimPerByte + file_bytes * kClaimPerFileByte;
}

MemoryClaim::MemoryClaim(size_t wanted) {
  if (wanted < kSmallestClaim) return;
  const size_t available = available_memory();
  size_t others = claimed_bytes;
  do {
    if (others + wanted > available) {
      throw OutOfMemoryError("this request may take {} MiB of memory, but {} MiB are available and others claim {}",
                             wanted >> 20, available >> 20, others >> 20);
    }
  } while (!claimed_bytes.compare_exchange_weak(others, others + wanted));
  bytes_ = wanted;
}

MemoryClaim::~MemoryClaim() { claimed_bytes -= bytes_; }

}  // namespace weir

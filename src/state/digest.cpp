#include "state/digest.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <charconv>

namespace weir {
namespace {

constexpr size_t kStrideTokens = 32;
constexpr size_t kWordDigits = 16;

}  // namespace

Digest Digest::then_bytes(std::span<const std::byte> bytes) const {
  const XXH128_hash_t added = XXH3_128bits(bytes.data(), bytes.size());
  const uint64_t words[]{high, low, added.high64, added.low64};
  const XXH128_hash_t both = XXH3_128bits(words, sizeof words);
  return {both.high64, both.low64};
}

std::string Digest::hex() const { return fmt::format("{:016x}{:016x}", high, low); }

std::optional<Digest> Digest::from_hex(std::string_view text) {
  if (text.size() != 2 * kWordDigits) return std::nullopt;
  Digest digest;
  std::from_chars(text.data(), text.data() + kWordDigits, digest.high, 16);
  std::from_chars(text.data() + kWordDigits, text.data() + text.size(), digest.low, 16);
  if (digest.hex() != text) return std::nullopt;
  return digest;
}

PrefixDigests::PrefixDigests(const Digest& seed, std::span<const int32_t> tokens) : tokens_(tokens), strides_{seed} {
  for (size_t first = 0; first + kStrideTokens <= tokens.size(); first += kStrideTokens)
    strides_.push_back(strides_.back().then(tokens.subspan(first, kStrideTokens)));
}

Digest PrefixDigests::of_first(int count) const {
  return strides_.at(count / kStrideTokens).then(tokens_.first(count).last(count % kStrideTokens));
}

}  // namespace weir

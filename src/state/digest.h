// 128-bit xxHash digests, which name saved state.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weir {

struct Digest {
  uint64_t high = 0;
  uint64_t low = 0;

  // The digest of all that this one stands for, followed by `values`.
  template <typename Value, size_t kCount>
  Digest then(std::span<Value, kCount> values) const {
    return then_bytes(std::as_bytes(values));
  }
  Digest then(std::string_view text) const { return then(std::span(text.data(), text.size())); }
  Digest then(int64_t number) const { return then(std::span(&number, 1)); }
  Digest then_bytes(std::span<const std::byte> bytes) const;

  // 32 digits.
  std::string hex() const;
  static std::optional<Digest> from_hex(std::string_view text);

  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the generated comparison with 0
  auto operator<=>(const Digest&) const = default;
};

// The digest of every prefix of some tokens, each in constant time. The tokens must outlive it.
class PrefixDigests {
 public:
  PrefixDigests(const Digest& seed, std::span<const int32_t> tokens);

  int length() const { return static_cast<int>(tokens_.size()); }
  Digest of_first(int count) const;

 private:
  std::span<const int32_t> tokens_;
  std::vector<Digest> strides_;
};

}  // namespace weir

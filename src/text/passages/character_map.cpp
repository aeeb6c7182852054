#include "text/passages/character_map.h"

#include <utf8proc.h>

#include <cstring>

#include "base/error.h"
#include "base/utf8.h"

namespace weir {
namespace {

// A longer grapheme is only looked up character by character.
constexpr size_t kLongestMappedGrapheme = 5;
constexpr size_t kLongestReplacement = 256;

// A unit of the trie is a value if its top bit is set. Otherwise its low byte is its label, bit 8 says that it ends a
// key, and the bits from 10 on lead to its children, in steps of 256 if bit 9 is set.
constexpr uint32_t kValueBit = 1U << 31;
constexpr uint32_t kEndsKeyBit = 1U << 8;

uint32_t children_of(uint32_t unit) { return unit >> 10 << (unit >> 6 & 8); }

size_t grapheme_size(std::string_view text) {
  Character last = character_at(text);
  utf8proc_int32_t state = 0;
  size_t size = last.size;
  for (; size < text.size(); size += last.size) {
    const auto before = static_cast<int>(last.code);
    last = character_at(text, size);
    if (utf8proc_grapheme_break_stateful(before, static_cast<int>(last.code), &state)) break;
  }
  return size;
}

}  // namespace

CharacterMap::CharacterMap(std::string_view bytes, const std::string& source) {
  if (bytes.empty()) return;
  uint32_t size = 0;
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&size), sizeof size));
  if (size == 0 || size > bytes.size() || size % sizeof(uint32_t) != 0 || !is_valid_utf8(bytes.substr(size)))
    throw LoadError("{}: its precompiled_charsmap is damaged", source);
  units_.resize(size / sizeof(uint32_t));
  std::memcpy(units_.data(), bytes.data(), size);
  replacements_ = bytes.substr(size);
}

std::optional<std::string_view> CharacterMap::find(std::string_view text) const {
  const auto unit_at = [&](uint32_t place) { return place < units_.size() ? units_[place] : kValueBit; };
  uint32_t place = children_of(unit_at(0));
  for (const unsigned char byte : text) {
    place ^= byte;
    const uint32_t unit = unit_at(place);
    if (byte == 0 || (unit & (kValueBit | 0xFF)) != byte) break;
    place ^= children_of(unit);
    if ((unit & kEndsKeyBit) == 0) continue;
    const size_t start = std::min<size_t>(unit_at(place) & ~kValueBit, replacements_.size());
    const std::string_view rest = std::string_view(replacements_).substr(start, kLongestReplacement);
    return rest.substr(0, rest.find('\0'));
  }
  return std::nullopt;
}

std::string CharacterMap::apply(std::string_view text) const {
  std::string mapped;
  while (!text.empty()) {
    std::string_view grapheme = text.substr(0, grapheme_size(text));
    text.remove_prefix(grapheme.size());
    if (const auto whole = grapheme.size() <= kLongestMappedGrapheme ? find(grapheme) : std::nullopt) {
      mapped += *whole;
      continue;
    }
    while (!grapheme.empty()) {
      const std::string_view character = grapheme.substr(0, character_at(grapheme).size);
      grapheme.remove_prefix(character.size());
      mapped += find(character).value_or(character);
    }
  }
  return replace_invalid_utf8(mapped);
}

}  // namespace weir

#include "base/utf8.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>

namespace weir {
namespace {

constexpr size_t kLongestCharacter = 4;

// The length of the character that `bytes` starts with, or 0 if that is not a valid one.
size_t valid_character_length(std::string_view bytes) {
  if (static_cast<unsigned char>(bytes.front()) < 0x80) return 1;
  const size_t size = character_at(bytes).size;
  return size > 1 ? size : 0;
}

size_t valid_prefix_length(std::string_view bytes) {
  size_t end = 0;
  while (end < bytes.size()) {
    const size_t length = valid_character_length(bytes.substr(end));
    if (length == 0) break;
    end += length;
  }
  return end;
}

// Every first byte admits the lowest or the highest continuation byte after it, so trying both settles this.
bool is_cut_short_character(std::string_view bytes) {
  for (const char continuation : {'\x80', '\xBF'}) {
    std::string completed(bytes);
    completed.resize(kLongestCharacter, continuation);
    if (valid_character_length(completed) > bytes.size()) return true;
  }
  return false;
}

}  // namespace

Character character_at(std::string_view text, size_t offset) {
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data()) + offset;
  if (*bytes < 0x80) return {*bytes, 1};
  utf8proc_int32_t code = 0;
  const auto size = utf8proc_iterate(bytes, static_cast<utf8proc_ssize_t>(text.size() - offset), &code);
  return size > 0 ? Character{static_cast<char32_t>(code), static_cast<size_t>(size)} : Character{U'\uFFFD', 1};
}

size_t count_characters(std::string_view text) {
  size_t count = 0;
  for (size_t offset = 0; offset < text.size(); offset += character_at(text, offset).size) ++count;
  return count;
}

int display_width(char32_t code) { return utf8proc_charwidth(static_cast<utf8proc_int32_t>(code)); }

std::string to_utf8(char32_t code) {
  utf8proc_uint8_t bytes[kLongestCharacter];
  return {bytes, bytes + utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes)};
}

bool is_valid_utf8(std::string_view bytes) { return valid_prefix_length(bytes) == bytes.size(); }

size_t complete_utf8_prefix(std::string_view bytes) {
  for (size_t held = 1; held <= std::min(bytes.size(), kLongestCharacter - 1); ++held) {
    if (is_cut_short_character(bytes.substr(bytes.size() - held))) return bytes.size() - held;
  }
  return bytes.size();
}

std::string replace_invalid_utf8(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  while (true) {
    const size_t valid = valid_prefix_length(bytes);
    text += bytes.substr(0, valid);
    bytes.remove_prefix(valid);
    if (bytes.empty()) return text;

    size_t invalid = 1;
    while (invalid < bytes.size() && is_cut_short_character(bytes.substr(0, invalid + 1))) ++invalid;
    text += "\xEF\xBF\xBD";
    bytes.remove_prefix(invalid);
  }
}

std::string ascii_lower(std::string_view bytes) {
  return boost::to_lower_copy(std::string(bytes), std::locale::classic());
}

// fmt 9 aborts on invalid UTF-8 here.
std::string quote(std::string_view bytes) { return fmt::format("{:?}", replace_invalid_utf8(bytes)); }

}  // namespace weir

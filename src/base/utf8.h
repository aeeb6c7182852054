#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace weir {

struct Character {
  char32_t code;
  size_t size;  // in bytes
};

// A byte that is no part of a valid sequence counts as one U+FFFD.
Character character_at(std::string_view text, size_t offset = 0);
size_t count_characters(std::string_view text);
std::string to_utf8(char32_t code);
// In a terminal's columns.
int display_width(char32_t code);

// Overlong forms, surrogates and values beyond U+10FFFF are invalid.
bool is_valid_utf8(std::string_view bytes);

// The length of `bytes` without a last character that is cut short and that more bytes could still complete.
size_t complete_utf8_prefix(std::string_view bytes);

// Puts one U+FFFD for each cut-short character and for each other invalid byte, as Python and Rust do.
std::string replace_invalid_utf8(std::string_view bytes);

// Leaves all but A to Z alone, whatever the locale.
std::string ascii_lower(std::string_view bytes);

// For an error message: in quotes and on one line, whatever the bytes are.
std::string quote(std::string_view bytes);

}  // namespace weir

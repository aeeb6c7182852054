// How vocabularies write bytes. Gemma writes a space as ▁ and a lone byte as <0x41>. Byte-level vocabularies write
// every byte as one printable character.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weir {

inline constexpr std::string_view kGemmaSpace = "\xE2\x96\x81";

// The byte that a spelling such as <0x41> names.
std::optional<uint8_t> parse_byte_token(std::string_view spelling);

std::string gemma_bytes(std::string_view spelling);

// A spelling with characters outside the byte alphabet stands for itself.
std::string byte_level_bytes(std::string_view spelling);
std::string byte_level_spelling(uint8_t byte);

}  // namespace weir

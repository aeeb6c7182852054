#pragma once

#include <cstdint>

namespace weir {

using Token = int32_t;

// Control and user-defined tokens are the "added" ones: they are found in text by their spelling, not by merging.
enum class TokenKind : uint8_t {
  normal,
  byte,          // <0x41> and its like
  control,       // `special` in tokenizer.json
  user_defined,  // such as Qwen's <think>
  unused,        // padding, which has no bytes
};

constexpr bool is_added(TokenKind kind) { return kind == TokenKind::control || kind == TokenKind::user_defined; }

}  // namespace weir

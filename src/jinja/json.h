// Values from JSON, and back as Python's json.dumps writes it.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string_view>

#include "jinja/value.h"

namespace weir::jinja {

// Strings and keys get `origin`, unless they are one of `trusted_words`.
Value from_json(const nlohmann::ordered_json& json, Origin origin,
                std::span<const std::string_view> trusted_words = {});

struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<Text> indent;
  Text item_separator;
  Text key_separator;
};

Text to_json(const Value& value, const JsonStyle& style);

}  // namespace weir::jinja

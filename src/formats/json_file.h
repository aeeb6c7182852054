#pragma once

#include <cstddef>
#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "base/json.h"
#include "formats/metadata.h"

namespace weir {

inline constexpr size_t kLongestDocument = 100'000'000;  // the limit of safetensors' headers

// Throws a LoadError that starts with `source` if `text` is not JSON, or is too long or too deep.
nlohmann::json parse_document(std::string_view text, const std::string& source, const JsonDiversion& divert = {});

// A JSON object with its nesting spelt in the keys: "text_config.head_dim", "chat_template.0.name". A null counts as
// absent. The key of an object, or of an array that is not all numbers or all strings, holds its number of members.
Metadata read_settings(const std::filesystem::path& path);
// Empty if there is no such file.
Metadata read_optional_settings(const std::filesystem::path& path);

}  // namespace weir

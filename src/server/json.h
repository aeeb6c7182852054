#pragma once

#include <cstddef>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace weir {

// Keeps the order of keys, which chat templates print.
using Json = nlohmann::ordered_json;

inline constexpr size_t kDeepestJson = 128;

// Takes time in proportion to the text. Throws ApiError unless it is an object nested at most kDeepestJson deep.
Json parse_request_body(std::string_view text);

// One line of valid UTF-8, whatever bytes the strings hold.
std::string to_wire(const Json& value);

}  // namespace weir

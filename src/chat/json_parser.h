// Parses JSON of any size and shape, in time proportional to the text.
//
// ordered_json::parse() cannot serve. It searches all of an object's keys for each new one, and a growing object copies
// its members, which overflows the stack if one of them is deep.
#pragma once

#include <cstddef>
#include <nlohmann/json_fwd.hpp>
#include <string_view>

namespace weir {

// Throws RequestError, starting with `subject`, unless the text is JSON that nests at most `deepest` deep. Of two
// members with one key, the last value takes the first place.
nlohmann::ordered_json parse_ordered_json(std::string_view text, std::string_view subject, size_t deepest);

}  // namespace weir

// A request's body as multipart/form-data (RFC 7578).
#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

#include "protocols/json.h"

namespace weir {

inline constexpr size_t kMostFormFields = 256;
inline constexpr size_t kLongestFormField = size_t{1} << 20;

struct Form {
  Json fields = Json::object();  // strings; of a name that comes twice, the last
  std::string_view file;         // the field of that name, within the body
};

// Takes time in proportion to the body. Throws RequestError.
Form parse_form(std::string_view content_type, std::string_view body);

}  // namespace weir

#pragma once

#include <string>
#include <string_view>

namespace weir {

std::string encode_base64(std::string_view bytes);
// Also takes the alphabet of URLs, white space, and a missing padding. Throws RequestError.
std::string decode_base64(std::string_view text);

}  // namespace weir

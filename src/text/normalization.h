#pragma once

#include <string>
#include <string_view>

namespace weir {

// Unicode's normalisation form C of valid UTF-8, in near-linear time however many combining marks follow each other.
std::string to_nfc(std::string_view text);

}  // namespace weir

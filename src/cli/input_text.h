#pragma once

#include <string>

namespace weir {

// A file's UTF-8 text, or standard input's for "-", without a byte-order mark and final line ends. Throws RequestError.
std::string read_input_text(const std::string& path);

}  // namespace weir
